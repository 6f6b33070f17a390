package retry

import (
	"context"
	"time"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/step"
)

// An outcome is an attempt's error, with what the loop has found out about it.
type outcome struct {
	err    error
	reason error // why the call gives up; classify sets it if the context has ended
	marks  marks

	beforeRetry func() // from a step.Cleanup; may be nil

	final          bool // a success, or an error that is not retried
	vetoed         bool // final because a retry is not safe or not allowed, and no answer
	creditsBudget  bool // final, and no sign of an outage
	costsNoBudget  bool // its retry repeats no work
	notDone        bool // no fault, only a value that Until does not want yet
	alreadyRetried bool // the server says that it has used its own retries
	inheritsWait   bool // marks.wait is not err's, but that of a race's other copy
}

var success = outcome{final: true, creditsBudget: true}

// isAnswer reports whether o wins a race.
func (o *outcome) isAnswer() bool { return o.final && !o.vetoed && !o.alreadyRetried }

// advanced notes that the attempt got further, and that its retry starts from there.
func (o *outcome) advanced() { o.marks.progress, o.costsNoBudget = true, true }

// A classifier is the part of a call that judges an attempt's error. A race takes
// a copy, which both its goroutines use.
type classifier struct {
	ctx      context.Context
	deadline ctxend.Deadline // ctx's
	retries  Matcher         // the policy's If
	due      time.Time       // the latest attempt's deadline, if timedContext gave it one
}

// classify sets o to what rows 1 to 4 make of an attempt's error. scope is the
// attempt's, or nil if it has none.
func (c *classifier) classify(o *outcome, err error, scope *step.Scope) {
	if err == nil {
		*o = success
		return
	}
	*o = outcome{}
	veto, err := o.takeMarkers(err)
	found := readMarks(err)
	o.err, o.marks = found.useUp(err), found
	if scope.Expired() || c.overdue() {
		o.err = &lateError{o.err}
	}
	if found.final() {
		o.final, o.creditsBudget = true, found.doubt == noDoubt
		return
	}
	switch ended := c.deadline.Err(c.ctx); {
	case ended != nil && veto != nil:
		o.final = true
	case ended != nil:
		o.reason = ended
	case found.doubt == noDoubt && !c.retries.accepts(o.err):
		o.final, o.creditsBudget, o.vetoed = true, true, veto != nil && veto.Shed
	case veto != nil:
		o.final, o.vetoed, o.err = true, true, explain(veto.Why, o.err)
	}
}

// takeMarkers takes an adapter's markers off an attempt's error.
func (o *outcome) takeMarkers(err error) (veto *step.Veto, inner error) {
	for {
		switch marker := err.(type) {
		case *step.Veto:
			err, veto = marker.Err, marker
		case *step.AlreadyRetried:
			err, o.alreadyRetried = marker.Err, true
		case *step.Cleanup:
			err, o.beforeRetry = marker.Err, marker.BeforeRetry
		default:
			return veto, err
		}
	}
}

// overdue goes by the clock, since a socket can fail a moment before its context does.
func (c *classifier) overdue() bool { return !c.due.IsZero() && time.Until(c.due) <= 0 }
