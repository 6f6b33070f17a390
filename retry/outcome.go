package retry

import (
	"context"
	"time"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/step"
)

// An outcome is an attempt's error, with what the loop has found out about it.
//
//	                                 final  creditsBudget  vetoed  reason
//	a success, or an answer          yes    yes
//	an unknown outcome               yes
//	a failure that is not safe       yes                   yes
//	the context has ended                                          set
//	a failure that may be retried
type outcome struct {
	err    error
	reason error // why the call gives up; classify sets it if the context has ended
	marks  marks

	cleanup *step.Cleanup  // may be nil
	host    *step.FromHost // may be nil

	final           bool // there is no retry, and the call returns err as it is
	creditsBudget   bool // nothing about it suggests an outage
	vetoed          bool // a retry is forbidden, and this failure cannot win a race
	costsNoBudget   bool // its retry repeats no work
	notDone         bool // it is no fault, only a value that Until does not want yet
	alreadyRetried  bool // the server says that it has used its own retries
	inheritsWait    bool // marks.wait is not err's, but that of a race's other copy
	endsTransaction bool // it is a conflict, and the call is inside a transaction's body
	held            bool // its host is down, so its retry has not been sent
	settlesDoubt    bool // it proves that no earlier attempt was applied
}

var success = outcome{final: true, creditsBudget: true}

// isAnswer reports whether o wins a race.
func (o *outcome) isAnswer() bool { return o.final && !o.vetoed && !o.alreadyRetried }

// advanced notes that the attempt got further, and that its retry starts from there.
func (o *outcome) advanced() {
	o.marks.facts |= madeProgress
	o.costsNoBudget = true
}

func (o *outcome) cleanUp() {
	if o.cleanup != nil {
		o.cleanup.BeforeRetry()
	}
}

// A classifier is the part of a call that judges an attempt's error. A race takes
// a copy, which both its goroutines use.
type classifier struct {
	ctx      context.Context
	deadline ctxend.Deadline   // ctx's
	inside   *step.Transaction // whose body makes the call; may be nil
	retries  Matcher           // the policy's If
	stopsAt  facts             // the harms that this shape of call does not repeat
	due      time.Time         // the latest attempt's deadline, if timedContext gave it one
}

// classify sets o to what rows 1 to 4 make of an attempt's error. scope is the
// attempt's, or nil if it has none.
func (c *classifier) classify(o *outcome, err error, scope *step.Scope) {
	if err == nil { // row 1
		*o = success
		return
	}
	*o = outcome{err: err}
	var veto *step.Veto
	var tx *step.FailedTransaction
	if saysMore(err) || errtree.IsNil(err) {
		veto, tx = o.read(err)
	}
	if !o.marks.facts.has(isNil) && (scope.Expired() || c.overdue()) {
		o.err = &lateError{o.err}
	}
	if c.inside != nil && tx == nil {
		o.endsTransaction = c.endsTransaction(o)
	}

	// Row 2.
	if o.marks.final() || o.endsTransaction {
		o.final = true
		o.creditsBudget = o.marks.doubt == noDoubt
		return
	}
	isIdempotent := o.marks.doubt != noDoubt
	if (o.marks.facts | o.marks.lifted).has(harms) && o.stopAt(c.harmsFor(tx)) {
		return
	}
	ended := c.deadline.Err(c.ctx)
	switch {
	case ended != nil && veto != nil:
		o.final = true
	case ended != nil: // row 3
		o.reason = ended
	case !isIdempotent && !c.retries.accepts(o.err): // row 4
		o.final = true
		o.creditsBudget = true
		o.vetoed = veto != nil && veto.Shed
		o.marks.doubt = noDoubt
	case veto != nil: // row 2 again, which says why only if If would have retried
		o.final = true
		o.vetoed = true
		o.err = step.Explain(veto.Why, o.err)
	}
}

// saysMore is false for most errors, which are no marker and have none of the methods
// that readMarks asks for.
func saysMore(err error) bool {
	switch err.(type) {
	case step.Marker, step.WriteReporter, errtree.Iser, errtree.Aser, errtree.WaitRequester,
		interface{ Unwrap() error }, interface{ Unwrap() []error },
		interface{ Errors() []error }, interface{ WrappedErrors() []error }, outcomeUnknown:
		return true
	}
	return false
}

// read takes an adapter's markers off an attempt's error, and reads its marks.
func (o *outcome) read(err error) (veto *step.Veto, tx *step.FailedTransaction) {
	for {
		switch marker := err.(type) {
		case *step.Veto:
			veto = marker
			err = marker.Err
		case *step.FailedTransaction:
			tx = marker
			o.settlesDoubt = marker.Settled
			err = marker.Err
		case *step.AlreadyRetried:
			o.alreadyRetried = true
			err = marker.Err
		case *step.FromHost:
			o.host = marker
			err = marker.Err
		case *step.Cleanup:
			o.cleanup = marker
			err = marker.Err
		default:
			o.marks = readMarks(err)
			o.err = o.marks.useUp(err)
			return veto, tx
		}
	}
}

// harmsFor returns the harms that end the call. tx may be nil.
func (c *classifier) harmsFor(tx *step.FailedTransaction) facts {
	stopsAt := c.stopsAt
	if tx != nil && tx.DefaultIf {
		stopsAt |= plainWrite
	}
	if tx != nil && tx.Conflict {
		stopsAt &^= partlyDone
	}
	return stopsAt
}

// stopAt makes o final if it shows one of the harms, and reports whether it has. A
// write that is marked Idempotent only leaves a doubt.
func (o *outcome) stopAt(harms facts) bool {
	var why error
	switch shown := o.marks.facts & harms; {
	case shown.has(unsafeWrite):
		why = errUnsafeWrite
	case shown.has(plainWrite):
		why = errPlainWrite
	case shown.has(partlyDone):
		why = errPartlyDone
	default:
		if o.marks.lifted.has(harms & writes) {
			o.marks.doubt = harmlessDoubt
		}
		return false
	}
	o.final = true
	o.err = step.Explain(why, o.err)
	if why != errPartlyDone {
		o.marks.doubt = finalDoubt
	}
	return true
}

// endsTransaction reports whether o is a conflict in the transaction that the call is inside.
func (c *classifier) endsTransaction(o *outcome) bool {
	return c.inside != nil && c.inside.EndedBy(o.err)
}

// overdue goes by the clock, since a socket can fail a moment before its context does.
func (c *classifier) overdue() bool { return !c.due.IsZero() && time.Until(c.due) <= 0 }
