package retry

import (
	"context"
	"time"
)

// Result is what became of one item of a [Batch].
type Result[T any] struct {
	Value T
	Err   error
}

// Batch sends items to a bulk API in rounds, each item with a fate of its own.
// An item that succeeded is never sent again, and an item that did not is never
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
// [Policy.Attempts] counts rounds, and [Policy.AttemptTimeout] bounds each call. A
// round costs budget only if it begins with an item that has been sent before.
//
// If InBatches gives up, an item that was never sent gets an [*Error] that says
// so. Its Last wraps the latest failure that held the queue up, so that a job
// queue's If can judge it. Such an item never matches [ErrOutcomeUnknown].
func InBatches[In, Out any](ctx context.Context, p Policy, items []In, size int,
	fn func(ctx context.Context, pending []In) ([]Result[Out], error),
) ([]Result[Out], error) {
	var c call
	defer c.release()
	b := batch[In, Out]{items: items, size: size, results: make([]Result[Out], len(items)), queue: newQueue(len(items))}
	more := c.begin(ctx, &p)
	if size < 1 {
		more, c.last.err = false, bad("size", size, "1 or more").in(p.Name)
	}
	for more = more && len(items) > 0; more; more = c.again() {
		b.runRound(&c, fn)
	}
	b.settle(&c)
	return b.results, c.end()
}

type batch[In, Out any] struct {
	items   []In
	size    int
	results []Result[Out] // for an item in the queue, its latest failure, or nil if it was never sent
	queue   queue
	outage  bool  // an item has ended in a sign of one
	latest  error // the latest failure that was not just one item's refusal
	ended   error // the context's error, if it ended during the last round
}

// runRound makes one attempt, and sets c.last to its outcome.
func (b *batch[In, Out]) runRound(c *call, fn func(context.Context, []In) ([]Result[Out], error)) {
	c.attempt++
	var r round
	for left := b.queue.length; left > 0 && !r.endsEarly && r.reason == nil; {
		pending := make([]In, min(left, b.size))
		for i := range pending {
			pending[i] = b.items[b.queue.at(i).index]
		}
		answers, err := fn(c.timedContext(), pending)
		b.record(c, &r, len(pending), answers, err)
		c.release()
		left -= len(pending)
		if left > 0 {
			r.reason = c.deadline.Err(c.ctx)
		}
	}

	b.ended = r.reason
	c.last = outcome{final: b.queue.length == 0, reason: r.reason, marks: r.marks}
	if !c.last.final {
		c.last.err = r.failure(c.policy.Name)
		c.last.costsNoBudget = b.results[b.queue.at(0).index].Err == nil
	}
}

// record takes fn's answer for the first sent items of the queue.
func (b *batch[In, Out]) record(c *call, r *round, sent int, answers []Result[Out], err error) {
	if !c.overdue() {
		c.due = time.Time{} // so that no item is late only for being classified late
	}
	var o outcome
	whole := err != nil || len(answers) != sent
	if whole {
		c.classify(&o, wholeFailure(sent, len(answers), err), nil)
	}

	stuck := 0 // items that are to be retried, or whose outcome is unknown
	for i := range sent {
		var value Out
		if !whole {
			value = answers[i].Value
			c.classify(&o, answers[i].Err, nil)
		}
		item := b.queue.pop()
		b.apply(item, value, &o)

		r.marks.progress = r.marks.progress || o.err == nil || o.marks.progress
		if whole || !o.final || o.marks.doubt != noDoubt {
			stuck++
			b.latest = o.err
			r.add(item.index, &o, whole, whole && i > 0)
		}
	}
	r.sent += sent
	r.endsEarly = stuck == sent || r.marks.wait > 0
}

// apply makes o the item's result, and queues the item again unless that is final.
func (b *batch[In, Out]) apply(item queuedItem, value Out, o *outcome) {
	result := &b.results[item.index]
	before := result.Err
	*result = Result[Out]{value, o.err}
	switch {
	case !o.final:
		item.remember(before)
		item.inDoubt = item.inDoubt || o.marks.doubt != noDoubt
		b.queue.push(item)
	case item.inDoubt && o.err != nil:
		result.Err, b.outage = withDoubt(o.err), true
	case !o.creditsBudget:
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
	for b.queue.length > 0 {
		item := b.queue.pop()
		result := &b.results[item.index]
		if result.Err == nil {
			if unsent == nil {
				unsent = c.newError(c.last.reason, &outcome{err: neverSent(b.latest)}, nil)
			}
			result.Err = unsent
			continue
		}
		result.Err = c.newError(c.last.reason, &outcome{err: result.Err, reason: b.ended}, item.earlier)
		if item.inDoubt {
			result.Err = withDoubt(result.Err)
		}
	}
	c.last.err = combine(c.policy.Name, b.results)
	c.last.creditsBudget = !b.outage && c.last.reason == nil
}
