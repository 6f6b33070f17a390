package retry

import (
	"context"

	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/step"
)

// Result is what became of one item of a [Batch].
type Result[T any] struct {
	Value T
	Err   error
}

// Batch sends items to a bulk API in rounds, where each succeeds or fails
// separately. An item that succeeded is never sent again, and an item that did not is never
// reported as done. If the API limits the size of a call, use [InBatches].
//
// fn gets the items that are still pending, in their first order, in a slice of
// its own. It returns one result for each, in that order, and nil. If the whole
// call failed, it returns no results and the error, which then is every pending
// item's. Anything else does not say what was done, so every pending item ends
// in [ErrOutcomeUnknown].
//
// Marks and [Policy.If] judge each item's error alone. A round is an attempt: to
// Rules, Backoff and OnRetry its failure is one error that holds those of the
// items still pending, so the longest wait asked for wins. A round in which an
// item succeeded counts as [Progress]. Each further round costs 1 of the budget.
//
// fn's results are its word on each item, so an item that failed is retried even if fn
// sent it by POST. A call that fails as a whole is not repeated after such a write. Once
// an item has succeeded, no loop around the batch repeats it, unless the batch's policy
// or the loop's is [Policy.Idempotent].
//
// There is always one result for each item, in order. An item that was given up
// on has an [*Error] whose Last is its own failure. The error is nil only if
// every item succeeded, and matches whatever any item's Err does. With no items,
// fn is not called.
func Batch[In, Out any](ctx context.Context, p Policy, items []In,
	fn func(ctx context.Context, pending []In) ([]Result[Out], error),
) ([]Result[Out], error) {
	return InBatches(ctx, p, items, Unlimited, fn)
}

// InBatches is [Batch] for a service that takes at most size items per call. What
// Batch says of fn's answer holds for each call's own items. A size below 1 is
// [ErrInvalidPolicy].
//
// Items wait in a queue. A round sends each waiting item once, in calls as full as
// they can be, one after another. An item that is to be retried goes to the back.
// A round ends early when ctx does, and after a call that fails as a whole, that
// asks for a wait, or in which every item is to be retried or has an unknown
// outcome. So an outage costs one call per attempt.
//
// [Policy.Attempts] counts rounds, and [Policy.AttemptTimeout] bounds each call. Each
// call that holds an item which has been sent before costs 1 of the budget.
//
// If InBatches gives up, an item that was never sent gets an [*Error] that says
// so. Its Last wraps the latest failure that held the queue up, so that a job
// queue's If can judge it. Such an item never matches [ErrOutcomeUnknown].
func InBatches[In, Out any](ctx context.Context, p Policy, items []In, size int,
	fn func(ctx context.Context, pending []In) ([]Result[Out], error),
) ([]Result[Out], error) {
	b := batch[In, Out]{
		items: items, size: size,
		results: make([]Result[Out], len(items)), queue: make([]queuedItem, len(items)),
	}
	for i := range b.queue {
		b.queue[i].index = i
	}
	var c call
	defer c.release()
	var note *step.Note
	if !p.Idempotent {
		note = step.BeginNote(ctx, mark.PartlyDone, nil)
	}
	for more := c.beginBatch(ctx, &p, size, len(items)); more; more = c.again() {
		b.runRound(&c, fn)
	}
	note.End(b.isPartlyDone())
	b.settle(&c)
	return b.results, c.end()
}

type batch[In, Out any] struct {
	items      []In
	size       int
	results    []Result[Out] // for an item in the queue, its latest failure, or nil if it was never sent
	queue      []queuedItem
	outage     bool  // an item's failure suggests an outage
	latest     error // the latest failure that was not just one item's refusal
	succeeded  bool  // an item has
	rolledBack bool  // an item's failure has ended the transaction around the batch, which undoes the rest
	ended      error // the context's error, if it ended during the last round
}

type queuedItem struct {
	index        int
	earlier      *history // made at its second failure
	maybeApplied bool     // a send that was marked Idempotent may have been applied
}

// remember adds an earlier failure, unless that is nil.
func (item *queuedItem) remember(failure error) {
	if failure == nil {
		return
	}
	if item.earlier == nil {
		item.earlier = new(history)
	}
	item.earlier.add(failure)
}

func (b *batch[In, Out]) isPartlyDone() bool { return b.succeeded && !b.rolledBack }

func (b *batch[In, Out]) pop() queuedItem {
	item := b.queue[0]
	b.queue = b.queue[1:]
	return item
}

// runRound makes one attempt.
func (b *batch[In, Out]) runRound(c *call, fn func(context.Context, []In) ([]Result[Out], error)) {
	c.startRound()
	var r round
	for left := len(b.queue); ; {
		count := min(left, b.size)
		b.send(c, &r, count, fn)
		left -= count
		if left == 0 || r.endsEarly || r.reason != nil {
			break
		}
		r.reason = c.admitCall(b.resends(min(left, b.size)))
		if r.reason != nil {
			break
		}
	}
	if r.reason == nil && len(b.queue) > 0 {
		r.reason = c.deadline.Err(c.ctx)
	}
	if isContextsEnd(r.reason) {
		b.ended = r.reason
	}
	c.endRound(&r, len(b.queue), b.resends(min(len(b.queue), b.size)))
}

// resends reports whether any of the first count items of the queue has been sent.
// Those that have not are at its front.
func (b *batch[In, Out]) resends(count int) bool {
	return count > 0 && b.results[b.queue[count-1].index].Err != nil
}

// send makes one call, with the first count items of the queue.
func (b *batch[In, Out]) send(c *call, r *round, count int, fn func(context.Context, []In) ([]Result[Out], error)) {
	pending := make([]In, count)
	for i := range pending {
		item := b.queue[i]
		pending[i] = b.items[item.index]
		drop(b.results[item.index].Value)
	}
	answers, err := fn(c.timedContext(), pending)
	c.stopTiming()
	if err != nil || len(answers) != count {
		b.failCall(c, r, count, wholeFailure(count, len(answers), err))
	} else {
		c.notes.Forget() // the answers are fn's word on what was applied
		b.takeAnswers(c, r, answers)
	}
	c.notes.Forget() // the next call has other items, or may repeat these
	c.release()
	r.sent += count
}

// failCall gives err to each of the count items of a call that failed as a whole.
func (b *batch[In, Out]) failCall(c *call, r *round, count int, err error) {
	var o outcome
	c.classify(&o, err, nil)
	b.latest = o.err
	r.note(&o)
	r.add(b.queue[0].index, count, &o)
	r.marks.Wait = max(r.marks.Wait, o.marks.Wait)
	r.endsEarly = true
	var none Out
	for range count {
		b.apply(c, b.pop(), none, &o)
	}
}

// takeAnswers gives each item of a call its own answer.
func (b *batch[In, Out]) takeAnswers(c *call, r *round, answers []Result[Out]) {
	stuck := 0 // items that are to be retried, or whose outcome is unknown
	var o outcome
	for _, answer := range answers {
		c.classify(&o, answer.Err, nil)
		item := b.pop()
		b.apply(c, item, answer.Value, &o)
		r.note(&o)
		if !o.verdict.isFinal() || o.marks.Unknown != mark.Known || o.verdict == conflict {
			stuck++
			b.latest = o.err
			r.add(item.index, 1, &o)
		}
	}
	r.endsEarly = stuck == len(answers) || r.marks.Wait > 0
}

// apply makes o the item's result, and queues the item again unless that is final.
func (b *batch[In, Out]) apply(c *call, item queuedItem, value Out, o *outcome) {
	result := &b.results[item.index]
	before := result.Err
	*result = Result[Out]{value, o.err}
	if o.verdict == conflict {
		result.Err = c.inside.WithCause(o.err, before)
		b.rolledBack = true
	}
	if o.err == nil {
		b.succeeded = true
	}
	switch {
	case !o.verdict.isFinal():
		item.remember(before)
		item.maybeApplied = item.maybeApplied || o.marks.Unknown != mark.Known
		b.queue = append(b.queue, item)
	case item.maybeApplied && o.err != nil:
		result.Err = withUnknownOutcome(result.Err, errEarlierUnknown)
		b.outage = true
	case !o.verdict.earnsBudget():
		b.outage = true
	}
}

// settle gives the items still in the queue their errors, and combines all the
// items' errors into the call's.
func (b *batch[In, Out]) settle(c *call) {
	if c.attempt == 0 { // the call never began, and its error is every item's
		for i := range b.results {
			b.results[i].Err = c.last.err
		}
		return
	}
	var unsent error // shared, since there may be very many
	for len(b.queue) > 0 {
		item := b.pop()
		result := &b.results[item.index]
		if result.Err == nil {
			if unsent == nil {
				unsent = c.newError(c.last.reason, &outcome{err: neverSent(b.latest)}, nil)
			}
			result.Err = unsent
			continue
		}
		result.Err = c.newError(c.last.reason, &outcome{err: result.Err, reason: b.ended}, item.earlier)
		if item.maybeApplied {
			result.Err = withUnknownOutcome(result.Err, errEarlierUnknown)
		}
	}
	for i := range b.results {
		b.results[i].Err = c.outward(b.results[i].Err)
	}
	c.endBatch(combine(c.policy.Name, b.results, b.isPartlyDone()), b.outage)
}
