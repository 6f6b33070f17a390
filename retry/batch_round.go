package retry

import (
	"cmp"
	"context"
	"time"

	"github.com/retrykit/retrykit/internal/mark"
)

// A round gathers what the calls of one attempt of a batch have said.
type round struct {
	sent      int
	retried   itemsError // the items that are to be retried
	dropped   itemsError // those that are not, but whose failure says something of the service
	marks     mark.Marks // only progress and the wait
	reason    error      // why the batch gives up, if it must
	endsEarly bool
}

// note takes what one item's outcome means for the whole round.
func (r *round) note(o *outcome) {
	if o.err == nil || o.marks.Flags.Has(mark.Progress) {
		r.marks.Flags |= mark.Progress
	}
	if !o.verdict.isFinal() {
		r.marks.Wait = max(r.marks.Wait, o.marks.Wait)
	}
	if o.reason != nil {
		r.reason = o.reason
	}
	if o.verdict == conflict {
		r.reason = cmp.Or(r.reason, o.err)
	}
}

// add keeps o, the failure of count items from the one at index.
func (r *round) add(index, count int, o *outcome) {
	if o.verdict.isFinal() {
		r.dropped.add(index, count, o.err)
	} else {
		r.retried.add(index, count, o.err)
	}
}

// failure returns the error of a round that has left items in the queue.
func (r *round) failure(name string) error {
	e := r.retried
	if e.failed == 0 {
		e = r.dropped
	}
	if e.failed == 0 { // the round was stopped between two calls
		return r.reason
	}
	e.name = name
	e.total = r.sent
	return &e
}

// The rest of this file is the steps of the loop that only a batch takes.

// beginBatch is begin, for this many items in calls of size.
func (c *call) beginBatch(ctx context.Context, p *Policy, size, items int) bool {
	c.stopsAt = valueStopsAt
	c.notes = p.newNotes(ctx)
	more := c.check(ctx, p)
	if size < 1 {
		c.last.err = bad("size", size, "1 or more").in(p.Name)
		return false
	}
	return more && items > 0 && c.awaitFirstTurn()
}

func (c *call) startRound() { c.attempt++ }

// admitCall returns the reason why a round may make no further call, or nil.
func (c *call) admitCall(resends bool) error {
	if err := c.deadline.Err(c.ctx); err != nil {
		return err
	}
	if resends && !c.policy.Budget.spend() {
		return ErrBudgetSpent
	}
	return c.awaitTurn(c.life)
}

// stopTiming keeps an item from being late only for being classified late.
func (c *call) stopTiming() {
	if !c.overdue() {
		c.due = time.Time{}
	}
}

// endRound makes r the outcome of the attempt. resends is of the next round's first call.
func (c *call) endRound(r *round, queued int, resends bool) {
	c.last = outcome{verdict: answered, marks: r.marks}
	if r.dropped.failed > 0 {
		c.last.verdict = stopped
	}
	if queued > 0 {
		c.last.verdict = retryable
		c.last.marks.Flags |= mark.Wraps
		c.last.err = r.failure(c.policy.Name)
		c.last.reason = r.reason
		c.last.repeatsNoWork = !resends
	}
}

// endBatch makes err, which holds every item's, the call's error.
func (c *call) endBatch(err error, outage bool) {
	c.last.err = err
	c.last.verdict = answered
	if outage || c.last.reason != nil {
		c.last.verdict = stopped
	}
}
