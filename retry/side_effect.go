package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/step"
)

// This file is the one rule: a loop does not repeat an attempt that did something which
// is unsafe to do twice. An adapter notes that on the attempt's context.

// The side effects at which the shapes of call stop, if an error shows them. Only a
// stream's notes know whether its cursor has moved since, and Do's true lifts the check
// of a plain client.
const (
	valueStopsAt = mark.SideEffects
	doStopsAt    = mark.SideEffects &^ mark.PlainWrite
)

// newNotes returns the context for the attempts of a call under p. It is the one
// allocation of a call that succeeds at once.
func (p *Policy) newNotes(ctx context.Context) *step.Notes {
	return &step.Notes{Context: ctx, Private: p.Idempotent}
}

// liftSideEffects sets aside all that o's attempt did, since the policy or a mark says that
// it is idempotent. It reports whether a write was among that.
func (c *classifier) liftSideEffects(o *outcome) (liftedWrite bool) {
	if c.idempotent {
		o.marks = o.marks.Under(mark.Idempotent)
	}
	liftedWrite = o.marks.UnderIdempotent.Has(c.stopsAt&mark.Writes) || c.notes.Find(mark.Writes) != nil
	c.notes.Forget()
	return liftedWrite
}

// stopIfNoted makes o final if its attempt has a note, and reports whether it has.
func (c *classifier) stopIfNoted(o *outcome) bool {
	effects := mark.SideEffects
	if !o.adapter.OwnTransaction {
		effects &^= mark.Committed
	}
	note := c.notes.Find(effects)
	if note == nil || c.idempotent {
		return false
	}
	o.stopAt(note)
	return true
}

// stopAt makes o final, with an error that says why, and what to do.
func (o *outcome) stopAt(note *step.Note) {
	const ifHarmless = "if it does no harm twice, set Policy.Idempotent, or mark the error with retry.Idempotent"
	var why error
	switch effect := note.Effect; {
	case effect.Has(mark.Writes):
		why = fmt.Errorf("retry: %w: %s may have been applied, so the attempt is not repeated "+
			"(if the server honours an Idempotency-Key, send one through retryhttp or retrygrpc; %s)",
			ErrOutcomeUnknown, cmp.Or(note.What, "a write"), ifHarmless)
		o.marks.Unknown = mark.UnknownFinal
	case effect.Has(mark.PartlyDone):
		why = errors.New("retry: an item of a batch has succeeded, so the attempt is not repeated " +
			"(retry in the batch's own policy; " + ifHarmless + ")")
	case effect.Has(mark.Delivered):
		why = errors.New("retry: a stream that cannot start again has given out items, so the attempt is not repeated " +
			"(give the stream a cursor; " + ifHarmless + ")")
	default:
		why = errors.New("retry: another transaction has committed inside this one's body, so the body is not repeated " +
			"(use this transaction there, or retrysql.Once; " + ifHarmless + ")")
	}
	o.verdict = stopped
	o.hasSideEffect = true
	o.err = step.Explain(why, o.err)
}

// outward returns an error of the call as the loops further out are to read it. They are
// not stopped by what an idempotent call or a read has done.
func (c *call) outward(err error) error {
	var flag mark.Flags
	switch {
	case c.idempotent:
		flag = mark.Harmless
	case c.onlyReads:
		flag = mark.OfRead
	default:
		return err
	}
	found := mark.Read(err)
	if lifted := found.Under(flag); lifted.Unknown == found.Unknown && !found.Flags.Has(mark.SideEffects) {
		return err
	}
	if given, ok := err.(*Error); ok {
		e := *given // it may be an inner loop's
		e.report = mark.Report(flag)
		return &e
	}
	return mark.With(flag, err)
}

// beginRead is begin for a shape that only reads, which takes no notes and passes none outward.
func (c *call) beginRead(ctx context.Context, p *Policy) bool {
	c.onlyReads = true
	ctx, _ = step.HideNotes(ctx)
	return c.begin(ctx, p)
}
