package retry

import (
	"errors"
	"fmt"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/step"
)

// An itemsError is the failures of a round, or of a whole batch.
type itemsError struct {
	name          string
	failed, total int
	first         int // the index of the first item that failed
	failures      []error
	report        // PartlyDone, if it is a whole batch's in which an item succeeded
}

// add keeps the failure of count items, from the one at index.
func (e *itemsError) add(index, count int, failure error) {
	if e.failed == 0 {
		e.first = index
	}
	e.failed += count
	e.failures = append(e.failures, failure)
}

func (e *itemsError) Error() string {
	return oneLine.Replace(fmt.Sprintf("%s: %d of %d items failed, the first at index %d: %v",
		prefix(e.name), e.failed, e.total, e.first, errtree.Message(e.failures[0])))
}

func (e *itemsError) Unwrap() []error { return e.failures }

// combine returns the error of a whole batch, or nil if every item succeeded.
func combine[T any](name string, results []Result[T], partlyDone bool) error {
	var e *itemsError
	for i, result := range results {
		if result.Err == nil {
			continue
		}
		if e == nil {
			e = &itemsError{name: name, total: len(results)}
		}
		e.add(i, 1, result.Err)
	}
	if e == nil {
		return nil
	}
	if partlyDone {
		e.report = mark.Report(mark.PartlyDone)
	}
	return e
}

// wholeFailure returns the error of every item of a call that did not answer for each.
func wholeFailure(items, results int, err error) error {
	if err != nil && results == 0 {
		return err
	}
	why := fmt.Errorf("retry: %w: fn should return one result for each item and nil, "+
		"or no results and an error; for %d items it returned %d results",
		ErrOutcomeUnknown, items, results)
	if err == nil {
		return why
	}
	return step.Explain(fmt.Errorf("%w and an error", why), err)
}

var errNeverSent = errors.New("the item was never sent")

// neverSent returns the failure of an item that latest held up. latest may be nil.
func neverSent(latest error) error {
	if latest == nil {
		return errNeverSent
	}
	found := mark.Read(latest)
	switch {
	case found.Flags.Has(mark.Nil):
		return errNeverSent
	case found.MaybeApplied(): // which is not true of this item
		causes, _ := withoutUnknownOutcome(latest)
		return &causeOnly{mark.Report(mark.Harmless), latest, causes}
	}
	return step.Explain(errNeverSent, latest)
}

// A causeOnly is the failure of an item that was never sent, since other items may
// have been applied. It matches all that their failure does, but for the doubt.
type causeOnly struct {
	report
	others error
	causes []error
}

func (e *causeOnly) Error() string {
	return fmt.Sprintf("%v; other items failed: %v", errNeverSent, e.others)
}

func (e *causeOnly) Unwrap() []error    { return e.causes }
func (e *causeOnly) As(target any) bool { return errors.As(e.others, target) }

func (e *causeOnly) Is(target error) bool {
	return target != ErrOutcomeUnknown && errtree.Is(e.others, target)
}

// withoutUnknownOutcome returns the largest parts of err's tree that do not match
// ErrOutcomeUnknown. whole says that the one part is err itself.
func withoutUnknownOutcome(err error) (parts []error, whole bool) {
	whole = err != ErrOutcomeUnknown
	if e, ok := err.(errtree.Iser); ok && e.Is(ErrOutcomeUnknown) {
		whole = false
	}
	members, one := errtree.Beneath(err)
	if one != nil {
		members = []error{one}
	}
	for _, member := range members {
		memberParts, memberWhole := withoutUnknownOutcome(member)
		parts = append(parts, memberParts...)
		whole = whole && memberWhole
	}
	if whole {
		return []error{err}, true
	}
	return parts, false
}
