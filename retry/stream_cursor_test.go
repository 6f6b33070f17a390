package retry_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// breaking runs a stream that sends one item with the cursor next(attempt), and
// then breaks. It ends by itself at the tenth attempt.
func breaking[C comparable](t *testing.T, from C, next func(attempt int) C) (items int, err error) {
	attempt := 0
	got, err := collect(t, retry.Stream(t.Context(), retry.Policy{Attempts: 3, Backoff: noWait}, from, func(_ context.Context, _ C, f *retry.Feed[int, C]) error {
		attempt++
		if attempt == 10 {
			return nil
		}
		f.Send(1, next(attempt))
		return errA
	}))
	return len(got), err
}

// A position has a note that does not count, and an Equal on a pointer.
type position struct{ n, note int }

func (p *position) Equal(other position) bool { return p.n == other.n }

// A link's Equal does not expect nil.
type link struct{ n int }

func (l *link) Equal(other *link) bool { return l.n == other.n }

type page struct {
	after time.Time
	token *string
}

func TestHowCursorsAreCompared(t *testing.T) {
	inIndia := func(second int) time.Time {
		at, err := time.Parse(time.RFC3339, fmt.Sprintf("2026-01-01T10:00:%02d+05:30", second))
		testutil.OK(t, err)
		return at
	}
	const repeats, uncomparable = "repeat an item", "a []int, cannot be compared"
	for name, tc := range map[string]struct {
		run   func() (int, error)
		items int
		says  string
	}{
		"a time that has not moved": {func() (int, error) { return breaking(t, inIndia(0), func(int) time.Time { return inIndia(0) }) }, 1, repeats},
		"a time that moves":         {func() (int, error) { return breaking(t, inIndia(0), inIndia) }, 9, ""},
		"Equal on a pointer":        {func() (int, error) { return breaking(t, position{}, func(i int) position { return position{0, i} }) }, 1, repeats},
		"pointers, from nil":        {func() (int, error) { return breaking(t, nil, func(i int) *link { return &link{min(i, 2)} }) }, 3, repeats},
		"pointers, back to nil":     {func() (int, error) { return breaking(t, nil, func(int) *link { return nil }) }, 1, repeats},
		"pointers, on to nil":       {func() (int, error) { return breaking(t, &link{1}, func(int) *link { return nil }) }, 2, repeats},
		"a new pointer to the same": {func() (int, error) { return breaking(t, new(0), func(int) *int { return new(0) }) }, 1, repeats},
		"a new pointer to another":  {func() (int, error) { return breaking(t, new(0), func(i int) *int { return &i }) }, 9, ""},
		"a time in a struct": {func() (int, error) {
			return breaking(t, page{inIndia(0), nil}, func(int) page { return page{inIndia(0), nil} })
		}, 1, repeats},
		"a pointer in a struct": {func() (int, error) {
			return breaking(t, page{token: new("a")}, func(int) page { return page{token: new("a")} })
		}, 1, repeats},
		"a time in an any": {func() (int, error) { return breaking[any](t, inIndia(0), func(int) any { return inIndia(0) }) }, 1, repeats},
		"NaN in an array": {func() (int, error) {
			return breaking(t, [1]float64{math.NaN()}, func(int) [1]float64 { return [1]float64{math.NaN()} })
		}, 1, repeats},
		"NaN":                {func() (int, error) { return breaking(t, 0, func(int) float64 { return math.NaN() }) }, 1, repeats},
		"a slice in an any":  {func() (int, error) { return breaking[any](t, []int{0}, func(i int) any { return []int{i} }) }, 1, uncomparable},
		"a number in an any": {func() (int, error) { return breaking[any](t, []int{0}, func(i int) any { return i }) }, 9, ""},
	} {
		items, err := tc.run()
		if items != tc.items || (err == nil) != (tc.says == "") || !strings.Contains(fmt.Sprint(err), tc.says) || retry.GaveUp(err) {
			t.Errorf("%s: %d items, then %v", name, items, err)
		}
	}
}

func TestSkippingToNaNIsNoProgress(t *testing.T) {
	attempts := 0
	_, err := collect(t, retry.Stream(t.Context(), retry.Policy{Attempts: 3, Backoff: noWait}, 0, func(_ context.Context, _ float64, f *retry.Feed[int, float64]) error {
		attempts++
		f.Skip(math.NaN())
		return []error{errA, nil}[attempts/10]
	}))
	testutil.Matches(t, err, retry.ErrMaxAttempts)
}

func TestACursorThatComesBackToItsAttemptsStartIsFinal(t *testing.T) {
	items, err := collect(t, retry.Stream(t.Context(), retry.Policy{Backoff: noWait}, 0, func(_ context.Context, at int, f feed) error {
		if at == 1 {
			f.Send(2, 2)
		}
		f.Send(3-2*(1-at), 1)
		return errA
	}))
	testutil.Matches(t, err, errA)
	testutil.Equal(t, "items", items, upTo(3))
}
