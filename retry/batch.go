package retry

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Result is what became of one item of a [Batch].
type Result[T any] struct {
	Value T
	Err   error
}

// Batch sends items to a bulk API in rounds, each item with a fate of its own.
// An item that succeeded is never sent again, and an item that did not is never
// reported as done.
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
	var c call
	defer c.release()
	b := batch[Out]{results: make([]Result[Out], len(items)), pending: make([]pendingItem, len(items)), earns: true}
	for i := range b.pending {
		b.pending[i].index = i
	}
	for more := c.begin(ctx, &p) && len(items) > 0; more; more = c.again() {
		round := make([]In, len(b.pending))
		for i, item := range b.pending {
			round[i] = items[item.index]
		}
		answers, err := fn(c.nextContext(), round)
		b.record(&c, answers, err)
	}
	b.settle(&c)
	return b.results, c.end()
}

type batch[Out any] struct {
	results []Result[Out] // for a pending item, its latest failure
	pending []pendingItem
	earns   bool  // no item has ended in a sign of an outage
	ended   error // the context's error, if it ended during the last round
}

type pendingItem struct {
	index   int
	earlier *history // made at its second failure
}

// record takes a round's answers, and sets c.last to the round's outcome.
func (b *batch[Out]) record(c *call, answers []Result[Out], err error) {
	each := err == nil && len(answers) == len(b.pending)
	var o outcome
	if !c.overdue() {
		c.due = time.Time{} // so that no item is late only for being assessed late
	}
	if !each {
		if err == nil || len(answers) > 0 {
			err = unclearAnswer(len(b.pending), len(answers), err)
		}
		c.assess(&o, err, nil)
	}

	c.last = outcome{}
	sent, left := len(b.pending), b.pending[:0]
	var failures []error
	for i, item := range b.pending {
		var value Out
		if each {
			value = answers[i].Value
			c.assess(&o, answers[i].Err, nil)
		}
		before := b.results[item.index].Err
		b.results[item.index] = Result[Out]{value, o.err}
		c.last.marks.progress = c.last.marks.progress || o.err == nil || o.marks.progress
		if o.final {
			b.earns = b.earns && o.earns
			continue
		}
		if each || len(failures) == 0 {
			failures = append(failures, o.err)
		}
		c.last.marks.wait, c.last.reason = max(c.last.marks.wait, o.marks.wait), o.reason
		left = append(left, item.after(before))
	}
	b.pending, b.ended = left, c.last.reason
	if c.last.final = len(left) == 0; !c.last.final {
		c.last.err = &itemsError{c.policy.Name, len(left), sent, left[0].index, failures}
	}
}

// after returns item with one more earlier failure, unless that is nil.
func (item pendingItem) after(failure error) pendingItem {
	if failure != nil {
		if item.earlier == nil {
			item.earlier = new(history)
		}
		item.earlier.add(failure)
	}
	return item
}

func unclearAnswer(items, results int, err error) error {
	why := fmt.Errorf("retry: %w: fn should return one result for each item and nil, or no results and an error; for %d items it returned %d results",
		ErrOutcomeUnknown, items, results)
	if err == nil {
		return why
	}
	return explain(fmt.Errorf("%w and an error", why), err)
}

// settle gives the items still pending their errors, and makes the call's of all.
func (b *batch[Out]) settle(c *call) {
	if c.attempt == 0 { // the call never began, and its error is every item's
		for i := range b.results {
			b.results[i].Err = c.last.err
		}
		return
	}
	var none history
	for _, item := range b.pending {
		if item.earlier == nil {
			item.earlier = &none
		}
		result := &b.results[item.index]
		result.Err = c.newError(c.last.reason, &outcome{err: result.Err, reason: b.ended}, item.earlier)
	}

	c.last.err, c.last.earns = nil, b.earns && c.last.reason == nil
	first := slices.IndexFunc(b.results, func(r Result[Out]) bool { return r.Err != nil })
	if first < 0 {
		return
	}
	var failures []error
	for _, result := range b.results[first:] {
		if result.Err != nil {
			failures = append(failures, result.Err)
		}
	}
	c.last.err = &itemsError{c.policy.Name, len(failures), len(b.results), first, failures}
}

// An itemsError is the failures of a round, or of a whole batch.
type itemsError struct {
	name          string
	failed, total int
	first         int // the index of the first item that failed
	failures      []error
}

func (e *itemsError) Error() string {
	return oneLine.Replace(fmt.Sprintf("%s: %d of %d items failed, the first at index %d: %v", prefix(e.name), e.failed, e.total, e.first, e.failures[0]))
}

func (e *itemsError) Unwrap() []error { return e.failures }
