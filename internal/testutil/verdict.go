package testutil

// These checks are of things that are true or false, and print the values behind that.

import (
	"cmp"
	"fmt"
	"testing"
)

// Judges fails the test unless the matcher, which has that name, says want of err.
func Judges(t testing.TB, name string, matcher func(error) bool, err error, want bool) {
	t.Helper()
	if got := matcher(err); got != want {
		t.Errorf("%s is %v for the %T %q", name, got, err, fmt.Sprint(err))
	}
}

// AtLeast fails the test if got is below least.
func AtLeast[T cmp.Ordered](t testing.TB, what string, got, least T) {
	t.Helper()
	if got < least {
		t.Errorf("%s: got %v, want at least %v", what, got, least)
	}
}

// AtMost fails the test if got is above most.
func AtMost[T cmp.Ordered](t testing.TB, what string, got, most T) {
	t.Helper()
	if got > most {
		t.Errorf("%s: got %v, want at most %v", what, got, most)
	}
}

// Whole is [Equal] for content that is too long to print.
func Whole[T string | []byte](t testing.TB, got, want T) {
	t.Helper()
	Begins(t, got, want)
	if len(got) < len(want) {
		t.Errorf("got %d bytes of %d", len(got), len(want))
	}
}

// Begins fails the test unless got is how content begins.
func Begins[T string | []byte](t testing.TB, got, content T) {
	t.Helper()
	for i := range len(got) {
		if i == len(content) || got[i] != content[i] {
			t.Errorf("at byte %d of %d: got %.20q, want %.20q", i, len(content), got[i:], content[i:])
			return
		}
	}
}
