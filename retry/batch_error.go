package retry

import (
	"errors"
	"fmt"
)

// A round gathers what the calls of one attempt of a batch have said.
type round struct {
	sent      int
	retried   itemsError // the items that are to be retried
	dropped   itemsError // those that are not, but whose failure says something of the service
	marks     marks      // only progress and the wait
	reason    error      // the context's error, if it has ended
	endsEarly bool
}

// add notes an item's failure, o. whole says that it is the whole call's, and
// repeated that it has been added for another item.
func (r *round) add(index int, o *outcome, whole, repeated bool) {
	if o.final {
		r.dropped.add(index, o.err, repeated)
	} else {
		r.retried.add(index, o.err, repeated)
		r.reason = o.reason
	}
	if whole || !o.final {
		r.marks.wait = max(r.marks.wait, o.marks.wait)
	}
}

// failure returns the error of a round that has left items in the queue.
func (r *round) failure(name string) error {
	e := r.retried
	if e.failed == 0 {
		e = r.dropped
	}
	if e.failed == 0 { // the context ended between two calls
		return r.reason
	}
	e.name, e.total = name, r.sent
	return &e
}

// An itemsError is the failures of a round, or of a whole batch.
type itemsError struct {
	name          string
	failed, total int
	first         int // the index of the first item that failed
	failures      []error
}

// add counts an item's failure, and keeps it unless it is repeated.
func (e *itemsError) add(index int, failure error, repeated bool) {
	if e.failed == 0 {
		e.first = index
	}
	e.failed++
	if !repeated {
		e.failures = append(e.failures, failure)
	}
}

func (e *itemsError) Error() string {
	return oneLine.Replace(fmt.Sprintf("%s: %d of %d items failed, the first at index %d: %v", prefix(e.name), e.failed, e.total, e.first, e.failures[0]))
}

func (e *itemsError) Unwrap() []error { return e.failures }

// combine returns the error of a whole batch, or nil if every item succeeded.
func combine[T any](name string, results []Result[T]) error {
	var e *itemsError
	for i, result := range results {
		if result.Err == nil {
			continue
		}
		if e == nil {
			e = &itemsError{name: name, total: len(results)}
		}
		e.add(i, result.Err, false)
	}
	if e == nil {
		return nil
	}
	return e
}

// wholeFailure returns the error of every item of a call that did not answer for each.
func wholeFailure(items, results int, err error) error {
	if err != nil && results == 0 {
		return err
	}
	why := fmt.Errorf("retry: %w: fn should return one result for each item and nil, or no results and an error; for %d items it returned %d results",
		ErrOutcomeUnknown, items, results)
	if err == nil {
		return why
	}
	return explain(fmt.Errorf("%w and an error", why), err)
}

var errNeverSent = errors.New("the item was never sent")

// neverSent returns the failure of an item that latest held up. latest may be nil.
func neverSent(latest error) error {
	switch {
	case latest == nil:
		return errNeverSent
	case errors.Is(latest, ErrOutcomeUnknown): // which is not true of this item
		return fmt.Errorf("%w; other items failed: %s", errNeverSent, latest.Error())
	}
	return explain(errNeverSent, latest)
}
