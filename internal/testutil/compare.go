package testutil

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/retrykit/retrykit/retry"
)

// Options are the go-cmp options of [Equal]. A *retry.Error is compared by its
// exported fields but Elapsed, any other error by identity, and an empty slice equals nil.
var Options = cmp.Options{
	cmpopts.EquateEmpty(),
	cmpopts.IgnoreUnexported(retry.Error{}),
	cmpopts.IgnoreFields(retry.Error{}, "Elapsed"),
	cmp.FilterValues(
		func(a, b error) bool { return !isGiveUp(a) || !isGiveUp(b) },
		cmp.Comparer(sameError),
	),
}

func isGiveUp(err error) bool {
	_, ok := err.(*retry.Error)
	return ok
}

func sameError(a, b error) bool {
	if a != nil && !reflect.ValueOf(a).Comparable() {
		return reflect.DeepEqual(a, b)
	}
	return a == b
}

// Equal fails the test unless got equals want under [Options].
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff([1]T{want}, [1]T{got}, Options); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Matches fails the test unless err matches every target.
func Matches(t testing.TB, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("error %q does not match %q", fmt.Sprint(err), target)
		}
	}
}

// Misses fails the test if err is nil or matches any target.
func Misses(t testing.TB, err error, targets ...error) {
	t.Helper()
	if err == nil {
		t.Error("got no error")
	}
	for _, target := range targets {
		if errors.Is(err, target) {
			t.Errorf("error %q matches %q", err, target)
		}
	}
}

// Says fails the test unless err's message has every phrase.
func Says(t testing.TB, err error, phrases ...string) {
	t.Helper()
	Contains(t, "error", fmt.Sprint(err), phrases...)
}

// Contains fails the test unless text has every phrase.
func Contains(t testing.TB, what, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%s lacks %q: %.2000s", what, phrase, text)
		}
	}
}

// Holds returns the E in err's tree, or stops the test.
func Holds[E error](t testing.TB, err error) E {
	t.Helper()
	e, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("error %q holds no %v", fmt.Sprint(err), reflect.TypeFor[E]())
	}
	return e
}

// OK stops the test on an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
