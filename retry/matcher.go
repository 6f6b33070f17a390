package retry

import (
	"reflect"
	"slices"

	"golang.org/x/exp/constraints"

	"github.com/retrykit/retrykit/internal/errtree"
)

// Matcher reports whether an error is of some kind. Any func(error) bool is one.
//
// The matchers of this package search the error's whole tree, the branches of
// [errors.Join], the members of Kubernetes' and HashiCorp's lists, and what As
// methods yield included. None of them matches nil.
// Their constructors panic when given a nil function or matcher.
type Matcher func(error) bool

// accepts is m for the fields in which nil means all.
func (m Matcher) accepts(err error) bool { return m == nil || m(err) }

// Is matches an error for which [errors.Is] holds with any of the targets.
func Is(targets ...error) Matcher {
	targets = slices.Clone(targets)
	return func(err error) bool {
		for _, target := range targets {
			if errtree.Is(err, target) {
				return true
			}
		}
		return false
	}
}

// As matches an error that holds an E. E may be an interface that embeds error.
// Where both T and *T are errors, either one matches both. That goes for [Where],
// [Code] and [CodeRange] too.
func As[E error]() Matcher {
	return Where(func(E) bool { return true })
}

// Where matches an error that holds an E for which pred is true. Every E in the
// tree is tried, not only the first.
func Where[E error](pred func(E) bool) Matcher {
	if pred == nil {
		panic("retry: Where: nil function")
	}
	if twin := twinOf[E](); twin != nil {
		return func(err error) bool { return errtree.Holds(err, pred) || holdsTwin(err, twin, pred) }
	}
	return func(err error) bool { return errtree.Holds(err, pred) }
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
	return errtree.Holds(err, func(*Error) bool { return true })
}

// checked returns a copy of ms, or panics if one is nil.
func checked(caller string, ms ...Matcher) []Matcher {
	if slices.ContainsFunc(ms, func(m Matcher) bool { return m == nil }) {
		panic("retry: " + caller + ": nil matcher")
	}
	return slices.Clone(ms)
}

// twinOf returns *T if E is T, and T if E is *T. It returns nil if that is no error.
func twinOf[E error]() reflect.Type {
	twin := reflect.TypeFor[*E]()
	if e := reflect.TypeFor[E](); e.Kind() == reflect.Pointer {
		twin = e.Elem()
	}
	if !twin.Implements(reflect.TypeFor[error]()) {
		return nil
	}
	return twin
}

// holdsTwin reports whether err holds a twin of E for which pred is true.
func holdsTwin[E error](err error, twin reflect.Type, pred func(E) bool) bool {
	return errtree.Contains(err, func(node error) bool {
		if reflect.TypeOf(node) == twin && pred(fromTwin[E](reflect.ValueOf(node))) {
			return true
		}
		aser, ok := node.(errtree.Aser)
		if !ok {
			return false
		}
		target := reflect.New(twin)
		return aser.As(target.Interface()) && !errtree.IsNil(target.Elem().Interface().(error)) &&
			pred(fromTwin[E](target.Elem()))
	})
}

// fromTwin returns what twin points to, or else a pointer to a copy of it.
func fromTwin[E error](twin reflect.Value) E {
	if twin.Kind() == reflect.Pointer {
		return twin.Elem().Interface().(E)
	}
	pointer := reflect.New(twin.Type())
	pointer.Elem().Set(twin)
	return pointer.Interface().(E)
}
