package retry

// This file finds marks inside a list of errors that shows its members through an
// As method and not through Unwrap, as those of hashicorp/go-multierror and
// Kubernetes do.

import (
	"errors"
	"math"
)

// readThroughAs reads the marks that list shows only through As. As stops at its
// first match, so we ask it for a survey, which no error matches, and each mark
// that it passes on the way reports itself.
func readThroughAs(list aser) marks {
	if asRepeatsUnwrap(list) {
		return marks{}
	}
	var s survey
	list.As(&s)
	var r waitRequester
	if list.As(&r) && r != nil {
		s.found.wait = max(s.found.wait, r.RetryAfter())
	}
	return s.found
}

// asRepeatsUnwrap reports whether As and Unwrap lead to the same first mark, as in
// a wrapper that has both. Its marks have been read through Unwrap, and a survey
// would double the work at each level of a nest.
func asRepeatsUnwrap(wrapper aser) bool {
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
	s.found, s.skip = s.found.join(readMarks(m)), beneath.seen
	return false
}
