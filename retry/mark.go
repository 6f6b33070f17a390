package retry

import (
	"errors"
	"math"
	"time"
)

// Permanent marks err as final: the nearest loop returns it without a retry.
// It keeps err's message and tree, and gives nil for nil.
//
// The mark may be wrapped or joined, and stops only that one loop: a loop further
// out is free to retry the error. If fn returns Permanent(err) as it is, the
// caller gets err itself.
func Permanent(err error) error { return newMark(err, permanent) }

// Progress says that the attempt did useful work before it failed with err:
// bytes arrived, or a connection lived for an hour. Limits and backoffs start
// afresh with this as failure 1, and MaxElapsed from this attempt's end, while
// reported attempt numbers keep rising. It does not make err retryable, and its
// retry still costs budget. For a long-lived consumer use [Stream], whose do not.
//
// Like [Permanent], it keeps err's message and tree, gives nil for nil, is
// found anywhere in the tree and acts on the nearest loop only.
func Progress(err error) error { return newMark(err, progress) }

// After asks for a wait of d before err is retried, as does any error in the
// tree with a method RetryAfter() time.Duration. It keeps err's message and
// tree, gives nil for nil, and does not make err retryable.
//
// The loop waits d and up to a tenth more, or the backoff if that is longer.
// The extra is dropped where it would pass MaxElapsed or the deadline. If err
// already asks for a wait, d replaces it, so After(0, err) clears one. Among
// joined errors the longest wait wins.
func After(d time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return &waitRequest{err, max(d, 0)}
}

type waitRequest struct {
	err  error
	wait time.Duration
}

func (r *waitRequest) Error() string             { return r.err.Error() }
func (r *waitRequest) Unwrap() error             { return r.err }
func (r *waitRequest) RetryAfter() time.Duration { return r.wait }

type waitRequester interface{ RetryAfter() time.Duration }

type markKind int

const (
	permanent markKind = iota
	progress
	usedUp // hides the marks beneath it from outer loops
)

type mark struct {
	err  error
	kind markKind
}

func newMark(err error, kind markKind) error {
	if err == nil {
		return nil
	}
	return &mark{err, kind}
}

func (m *mark) Error() string { return m.err.Error() }
func (m *mark) Unwrap() error { return m.err }

// marks is what an error's tree tells the loop.
type marks struct {
	permanent, progress, unknown bool
	wait                         time.Duration
}

func (m marks) final() bool { return m.permanent || m.unknown }

func (m marks) join(n marks) marks {
	return marks{m.permanent || n.permanent, m.progress || n.progress, m.unknown || n.unknown, max(m.wait, n.wait)}
}

// useUp returns err, whose marks are m, with no Permanent or Progress left for
// an outer loop to find.
func (m marks) useUp(err error) error {
	if m.permanent || m.progress {
		return hideMarks(err)
	}
	return err
}

func hideMarks(err error) error {
	for {
		m, ok := err.(*mark)
		if !ok || m.kind == usedUp {
			break
		}
		err = m.err
	}
	if deeper := readMarks(err); deeper.permanent || deeper.progress {
		err = &mark{err, usedUp}
	}
	return err
}

// readMarks works from the leaves up, so that a node overrules those beneath. It
// finds ErrOutcomeUnknown on the way, as errors.Is would in a second walk.
func readMarks(err error) (found marks) {
	switch e := err.(type) {
	case interface{ Unwrap() error }:
		found = readMarks(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, branch := range e.Unwrap() {
			found = found.join(readMarks(branch))
		}
	case iser, aser, waitRequester:
	default: // a plain leaf
		return marks{unknown: err == ErrOutcomeUnknown}
	}
	if e, ok := err.(iser); ok && e.Is(ErrOutcomeUnknown) {
		found.unknown = true
	}
	switch e := err.(type) {
	case *mark:
		found.permanent = e.kind == permanent || found.permanent && e.kind != usedUp
		found.progress = e.kind == progress || found.progress && e.kind != usedUp
	case waitRequester:
		found.wait = max(e.RetryAfter(), 0)
	case aser:
		found = found.join(readThroughAs(e))
	}
	return found
}

// readThroughAs reads the marks in a list of errors that shows its members only
// through As. As stops at its first match, so we ask it for a survey, which no
// error matches, and each mark that it passes on the way reports itself.
func readThroughAs(list aser) marks {
	var s survey
	list.As(&s)
	var r waitRequester
	if list.As(&r) && r != nil {
		s.found.wait = max(s.found.wait, r.RetryAfter())
	}
	return s.found
}

type survey struct {
	found marks
	seen  int
	skip  int // how many of the next marks lie beneath one that has been read
}

func (survey) Error() string { return "survey" } // errors.As takes only errors

// report adds m, which wraps beneath, to target if that is a survey.
func report(target any, m, beneath error) bool {
	s, ok := target.(*survey)
	if !ok {
		return false
	}
	if s.seen++; s.skip > 0 {
		s.skip--
		return false
	}
	count := survey{skip: math.MaxInt}
	errors.As(beneath, &count)
	s.found, s.skip = s.found.join(readMarks(m)), count.seen
	return false
}

func (m *mark) As(target any) bool        { return report(target, m, m.err) }
func (r *waitRequest) As(target any) bool { return report(target, r, r.err) }
