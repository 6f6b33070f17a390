package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
}

// A classifier is the part of a call that judges an attempt's error. A race takes
// a copy, which both its goroutines use.
type classifier struct {
	ctx      context.Context
	deadline ctxend.Deadline   // ctx's
	inside   *step.Transaction // whose body makes the call; may be nil
	retries  Matcher           // the policy's If
	stopsAt  mark.Flags        // the side effects that this shape of call does not repeat
	due      time.Time         // the latest attempt's deadline, if timedContext gave it one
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

	// Row 2.
	if c.endsTransaction(o) {
		o.verdict = conflict
		return
	}
	isUnknown := o.marks.Unknown != mark.Known
	if o.marks.IsFinal() {
		o.verdict = answered
		if isUnknown {
			o.verdict = stopped
		}
		return
	}
	if o.stopAt(cmp.Or(o.adapter.StopsAt, c.stopsAt)) {
		return
	}
	ended := c.deadline.Err(c.ctx)
	switch {
	case ended != nil && o.adapter.Forbidden:
		o.verdict = stopped
	case ended != nil: // row 3
		o.reason = ended
	case !isUnknown && !c.retries.accepts(o.err): // row 4
		o.verdict = answered
		if o.adapter.Shed {
			o.verdict = shed
		}
		o.marks.Unknown = mark.Known
	case o.adapter.Forbidden: // row 2 again, which says why only if If would have retried
		o.verdict = unsafe
		o.err = step.Explain(o.adapter.Why, o.err)
	}
}

// Why a loop does not repeat what it would otherwise have retried.
var (
	errUnsafeWrite = fmt.Errorf("retry: %w: the HTTP write may have been applied "+
		"(to repeat it, send an Idempotency-Key, or mark its error with retry.Idempotent)", ErrOutcomeUnknown)
	errPlainWrite = fmt.Errorf("retry: %w: the POST or PATCH may have been applied "+
		"(if it is safe to repeat, set Policy.If, or mark its error with retry.Idempotent)", ErrOutcomeUnknown)
	errPartlyDone = errors.New("retry: a batch in which an item succeeded is not repeated " +
		"(retry in the batch's own policy, or mark its error with retry.Idempotent)")
)

// stopAt makes o final if it shows one of the side effects, and reports whether it has. A
// write that is marked Idempotent only leaves its outcome unknown.
func (o *outcome) stopAt(effects mark.Flags) bool {
	var why error
	switch shown := o.marks.Flags & effects; {
	case shown.Has(mark.UnsafeWrite):
		why = errUnsafeWrite
	case shown.Has(mark.PlainWrite):
		why = errPlainWrite
	case shown.Has(mark.PartlyDone):
		why = errPartlyDone
	default:
		if o.marks.UnderIdempotent.Has(effects & mark.Writes) {
			o.marks.Unknown = mark.UnknownHarmless
		}
		return false
	}
	o.verdict = stopped
	o.err = step.Explain(why, o.err)
	if why != errPartlyDone {
		o.marks.Unknown = mark.UnknownFinal
	}
	return true
}

// endsTransaction reports whether o has ended the transaction that the call is inside.
func (c *classifier) endsTransaction(o *outcome) bool {
	return c.inside != nil && !o.adapter.OwnTransaction && c.inside.EndedBy(o.err)
}

// overdue goes by the clock, since a socket can fail a moment before its context does.
func (c *classifier) overdue() bool { return !c.due.IsZero() && time.Until(c.due) <= 0 }
