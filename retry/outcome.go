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
	reason error // why the call gives up; assess sets it if the context has ended
	marks  marks

	final   bool // a success, or an error that is not retried
	earns   bool // final, and no sign of an outage
	notDone bool // no fault, only a value that Until does not want yet
	free    bool // its retry repeats no work, so it costs no budget
}

var success = outcome{final: true, earns: true}

// advanced notes that the attempt got further, and that its retry starts from there.
func (o *outcome) advanced() { o.marks.progress, o.free = true, true }

// An assessor is the part of a call that judges an attempt's error. A race takes
// a copy, with which both its goroutines assess.
type assessor struct {
	ctx      context.Context
	deadline ctxend.Deadline // ctx's
	retries  Matcher         // the policy's If
	due      time.Time       // the latest attempt's deadline, if nextContext gave it one
}

// assess sets o to what rows 1 to 4 make of an attempt's error. scope is the
// attempt's, or nil if it has none.
func (a *assessor) assess(o *outcome, err error, scope *step.Scope) {
	if err == nil {
		*o = success
		return
	}
	*o = outcome{}
	veto, unsafe := err.(*step.Veto)
	if unsafe {
		err = veto.Err
	}
	found := readMarks(err)
	if o.marks, o.err = found, found.useUp(err); scope.Expired() || a.overdue() {
		o.err = &lateError{o.err}
	}
	if found.final() {
		o.final, o.earns = true, !o.marks.unknown
		return
	}
	switch ended := a.deadline.Err(a.ctx); {
	case ended != nil && unsafe:
		o.final = true
	case ended != nil:
		o.reason = ended
	case !a.retries.accepts(o.err):
		o.final, o.earns = true, true
	case unsafe:
		o.final, o.err = true, explain(veto.Why, o.err)
	}
}

// overdue goes by the clock, since a socket can fail a moment before its context does.
func (a *assessor) overdue() bool { return !a.due.IsZero() && time.Until(a.due) <= 0 }
