package retry

// This file finds marks inside a list of errors that shows its members only through
// an As method.
//
// As stops at its first match, and we need every mark. So we ask it for a *survey,
// which no error is. On its way through the list, errors.As offers the survey to the
// As method of each of our marks, which records itself there and answers false.
// For the list
//
//	[Permanent(After(time.Second, a)), Progress(b)]
//
// errors.As visits three marks. Permanent reads its own tree, After included, and
// sets skip to 1. After sees skip, and records nothing, so that the mark above it
// decides what it means. Progress reads its own tree.

import (
	"errors"
	"math"

	"github.com/retrykit/retrykit/internal/errtree"
)

// readThroughAs reads the marks that list shows only through As.
func readThroughAs(list errtree.Aser) marks {
	if asRepeatsUnwrap(list) {
		return marks{}
	}
	var s survey
	list.As(&s)
	var r errtree.WaitRequester
	if list.As(&r) && r != nil {
		s.found.wait = max(s.found.wait, r.RetryAfter())
	}
	return s.found
}

// asRepeatsUnwrap reports whether As and Unwrap lead to the same first mark, as in
// a wrapper that has both. Its marks have been read through Unwrap, and a survey
// would double the work at each level of a nest.
func asRepeatsUnwrap(wrapper errtree.Aser) bool {
	var unwrapped error
	switch e := wrapper.(type) {
	case interface{ Unwrap() error }:
		unwrapped = e.Unwrap()
	case interface{ Unwrap() []error }:
		unwrapped = errors.Join(e.Unwrap()...)
	}
	var byAs, byUnwrap reporter
	return unwrapped != nil && wrapper.As(&byAs) && errors.As(unwrapped, &byUnwrap) && byAs == byUnwrap
}

type survey struct {
	found marks
	seen  int
	skip  int // how many of the next marks lie beneath one that has been read
}

func (survey) Error() string { return "survey" } // errors.As takes only errors

// A reporter is one of our own marks, which answer a survey.
type reporter interface {
	error
	marked() error
}

func (m *mark) marked() error        { return m.err }
func (r *waitRequest) marked() error { return r.err }

func (m *mark) As(target any) bool        { return report(target, m) }
func (r *waitRequest) As(target any) bool { return report(target, r) }

// report adds m to target, if that is a survey.
func report(target any, m reporter) bool {
	s, ok := target.(*survey)
	if !ok {
		return false
	}
	s.seen++
	if s.skip > 0 {
		s.skip--
		return false
	}
	beneath := survey{skip: math.MaxInt}
	errors.As(m.marked(), &beneath)
	s.found = s.found.join(readMarks(m))
	s.skip = beneath.seen
	return false
}
