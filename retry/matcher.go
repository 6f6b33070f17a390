package retry

import (
	"errors"
	"slices"

	"golang.org/x/exp/constraints"
)

// Matcher reports whether an error is of some kind. Any func(error) bool is one.
//
// The matchers of this package search the error's whole tree, the branches of
// [errors.Join] and what As methods yield included. None of them matches nil.
// Their constructors panic when given a nil function or matcher.
type Matcher func(error) bool

// accepts is m for the fields in which nil means all.
func (m Matcher) accepts(err error) bool { return m == nil || m(err) }

// Is matches an error for which [errors.Is] holds with any of the targets.
func Is(targets ...error) Matcher {
	targets = slices.Clone(targets)
	return func(err error) bool {
		for _, target := range targets {
			if err != nil && errors.Is(err, target) {
				return true
			}
		}
		return false
	}
}

// As matches an error that holds an E. E may be an interface that embeds error.
// Name the type as it is returned: As[T] does not match a *T.
func As[E error]() Matcher {
	return func(err error) bool {
		_, ok := errors.AsType[E](err)
		return ok
	}
}

// Where matches an error that holds an E for which pred is true. Every E in the
// tree is tried, not only the first.
func Where[E error](pred func(E) bool) Matcher {
	if pred == nil {
		panic("retry: Where: nil function")
	}
	return func(err error) bool { return holds(err, pred) }
}

// Code matches an error that holds an E whose code is one of want.
func Code[E error, C comparable](code func(E) C, want ...C) Matcher {
	if code == nil {
		panic("retry: Code: nil function")
	}
	want = slices.Clone(want)
	return Where(func(e E) bool { return slices.Contains(want, code(e)) })
}

// CodeRange matches an error that holds an E whose code is from lo to hi, both
// included. With lo above hi it matches nothing.
func CodeRange[E error, C constraints.Integer](code func(E) C, lo, hi C) Matcher {
	if code == nil {
		panic("retry: CodeRange: nil function")
	}
	return Where(func(e E) bool {
		c := code(e)
		return lo <= c && c <= hi
	})
}

// Any matches what at least one of ms matches. Any() matches nothing.
func Any(ms ...Matcher) Matcher {
	ms = checked("Any", ms...)
	return func(err error) bool {
		for _, m := range ms {
			if err != nil && m(err) {
				return true
			}
		}
		return false
	}
}

// All matches what every one of ms matches. All() matches every error.
func All(ms ...Matcher) Matcher {
	ms = checked("All", ms...)
	return func(err error) bool {
		for _, m := range ms {
			if err == nil || !m(err) {
				return false
			}
		}
		return err != nil
	}
}

// Not matches the errors that m does not.
func Not(m Matcher) Matcher {
	checked("Not", m)
	return func(err error) bool { return err != nil && !m(err) }
}

// GaveUp reports whether err holds an [*Error]. In an outer loop,
// All(m, Not(GaveUp)) keeps nested loops from multiplying their attempts.
func GaveUp(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

// checked returns a copy of ms, or panics if one is nil.
func checked(caller string, ms ...Matcher) []Matcher {
	if slices.ContainsFunc(ms, func(m Matcher) bool { return m == nil }) {
		panic("retry: " + caller + ": nil matcher")
	}
	return slices.Clone(ms)
}

// The optional methods that [errors.Is] and [errors.As] consult.
type (
	iser interface{ Is(target error) bool }
	aser interface{ As(target any) bool }
)

// holds is errors.AsType that goes on past an E that fails pred.
func holds[E error](err error, pred func(E) bool) bool {
	if e, ok := err.(E); ok && pred(e) {
		return true
	}
	if a, ok := err.(aser); ok {
		var e E
		if a.As(&e) && pred(e) {
			return true
		}
	}
	switch e := err.(type) {
	case interface{ Unwrap() error }:
		return holds(e.Unwrap(), pred)
	case interface{ Unwrap() []error }:
		return slices.ContainsFunc(e.Unwrap(), func(branch error) bool { return holds(branch, pred) })
	}
	return false
}
