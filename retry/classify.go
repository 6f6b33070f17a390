package retry

import (
	"cmp"
	"context"
	"time"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/step"
)

// This file is rows 1 to 4 of the table in doc.go: what an attempt's error means.

// A verdict is what the loop makes of one attempt.
//
//	verdict    final  earns budget  wins a race
//	retryable
//	notDone
//	answered   yes    yes           yes
//	conflict   yes    yes           yes
//	stopped    yes                  yes
//	unsafe     yes
//	shed       yes    yes
type verdict uint8

const (
	retryable verdict = iota // a failure that the policy may retry
	notDone                  // no fault, only a value that Until does not want yet
	answered                 // a success, or an error that is not worth a retry
	conflict                 // a failure that has ended the transaction around the call
	stopped                  // a failure after which the work may have been done
	unsafe                   // a failure that If would retry, where a retry is forbidden
	shed                     // the server turned the request away, and forbade a retry
)

func (v verdict) isFinal() bool     { return v != retryable && v != notDone }
func (v verdict) earnsBudget() bool { return v == answered || v == conflict || v == shed }
func (v verdict) winsRace() bool    { return v == answered || v == conflict || v == stopped }

// An outcome is an attempt's error, with what the loop has found out about it.
type outcome struct {
	verdict verdict
	err     error
	reason  error // why the call gives up; classify sets it if the context has ended
	marks   mark.Marks
	adapter step.Failure // what the adapter has said; its Err is not used

	repeatsNoWork bool          // so its retry costs no budget
	hasSideEffect bool          // which has stopped the loop
	inheritedWait time.Duration // what a race's other copy asked for, if that is more than err does
}

// isAnswer reports whether o wins a race.
func (o *outcome) isAnswer() bool { return o.verdict.winsRace() && !o.adapter.AlreadyRetried }

// advanced notes that the attempt got further, and that its retry starts from there.
func (o *outcome) advanced() {
	o.marks.Flags |= mark.Progress
	o.repeatsNoWork = true
}

func (o *outcome) cleanUp() {
	if o.adapter.BeforeRetry != nil {
		o.adapter.BeforeRetry()
	}
}

// read sets o to err, with its marks and what an adapter has said of it.
func (o *outcome) read(err error) {
	*o = outcome{}
	if failure, ok := err.(*step.Failure); ok {
		o.adapter = *failure
		err = failure.Err
	}
	o.marks = mark.Read(err)
	o.err = o.marks.Consume(err)
	if o.adapter.HarmlessTwice {
		o.marks.Unknown = min(o.marks.Unknown, mark.UnknownHarmless)
	}
}

// A classifier is the part of a call that judges an attempt's error. A race takes
// a copy, which both its goroutines use.
type classifier struct {
	ctx        context.Context
	deadline   ctxend.Deadline   // ctx's
	inside     *step.Transaction // whose body makes the call; may be nil
	retries    Matcher           // the policy's If
	idempotent bool              // the policy's
	stopsAt    mark.Flags        // the side effects that stop this shape of call if an error shows them
	notes      *step.Notes       // nil if this shape of call takes none
	due        time.Time         // the latest attempt's deadline, if timedContext gave it one
}

// classify sets o to what rows 1 to 4 make of an attempt's error. scope is the
// attempt's, or nil if it has none.
func (c *classifier) classify(o *outcome, err error, scope *step.Scope) {
	if err == nil { // row 1
		*o = outcome{verdict: answered}
		return
	}
	o.read(err)
	if !o.marks.Flags.Has(mark.Nil) && (scope.Expired() || c.overdue()) {
		o.err = &lateError{o.err}
	}
	liftedWrite := false
	if c.idempotent || o.marks.Flags.Has(mark.Idempotent) {
		liftedWrite = c.liftSideEffects(o)
	}
	isUnknown := o.marks.Unknown != mark.Known
	shown := o.marks.Flags & c.stopsAt
	ended := c.deadline.Err(c.ctx)

	switch {
	case c.endsTransaction(o): // row 2, down to row 3
		o.verdict = conflict
	case o.marks.IsFinal() && !isUnknown:
		o.verdict = answered
	case o.marks.IsFinal(), o.adapter.Forbidden && ended != nil:
		o.verdict = stopped
	case shown != 0 && (shown != mark.PlainWrite || c.retries.accepts(o.err)):
		o.stopAt(cmp.Or(c.notes.Find(shown), &step.Note{Effect: shown}))
	case ended != nil: // row 3
		o.reason = ended
	case !isUnknown && !c.retries.accepts(o.err): // row 4
		o.verdict = answered
		if o.adapter.Shed {
			o.verdict = shed
		}
	case o.adapter.Forbidden: // the rest of row 2, which says why only if If would have retried
		o.verdict = unsafe
		o.err = step.Explain(o.adapter.Why, o.err)
	case !c.notes.IsBlank():
		c.stopIfNoted(o)
	}
	if liftedWrite && o.verdict == retryable {
		o.marks.Unknown = mark.UnknownHarmless
	}
}

// endsTransaction reports whether o has ended the transaction that the call is inside.
func (c *classifier) endsTransaction(o *outcome) bool {
	return c.inside != nil && !o.adapter.OwnTransaction && c.inside.EndedBy(o.err)
}

// overdue goes by the clock, since a socket can fail a moment before its context does.
func (c *classifier) overdue() bool { return !c.due.IsZero() && time.Until(c.due) <= 0 }
