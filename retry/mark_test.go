package retry_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestMarksKeepMessageAndTreeAndNil(t *testing.T) {
	after := func(err error) error { return retry.After(sec, err) }
	for _, mark := range []func(error) error{retry.Permanent, retry.Progress, after} {
		testutil.Equal(t, "mark of nil", mark(nil), nil)
		testutil.Equal(t, "message", mark(wrap(errA)).Error(), "wrapped: a")
		testutil.Matches(t, mark(wrap(errA)), errA)
	}
}

func TestPermanentStopsTheNearestLoopOnly(t *testing.T) {
	for name, failure := range map[string]error{
		"outermost":                 retry.Permanent(errA),
		"twice":                     retry.Permanent(retry.Permanent(errA)),
		"wrapped":                   fmt.Errorf("save: %w", retry.Permanent(errA)),
		"joined":                    errors.Join(errB, retry.Permanent(errA)),
		"under After":               retry.After(0, retry.Permanent(errA)),
		"under Progress":            retry.Progress(retry.Permanent(errA)),
		"both ends":                 retry.Permanent(wrap(retry.Permanent(errA))),
		"behind As":                 listError{errB, retry.Permanent(errA)},
		"behind As and Progress":    listError{retry.Progress(errB), retry.Permanent(errA)},
		"behind As and a used mark": listError{usedUp(retry.Permanent(errB)), retry.After(0, retry.Permanent(errA))},
		"behind As twice":           listError{retry.Progress(listError{retry.Progress(errB)}), listError{retry.Permanent(errA)}},
	} {
		t.Run(name, func(t *testing.T) {
			p, fn := retry.Policy{Attempts: 3, Backoff: noWait}, testutil.Always(failure)

			err := retry.Run(t.Context(), p, func(ctx context.Context) error { return retry.Run(ctx, p, fn.Run) })

			// The same marked value works three times: it was not mutated.
			testutil.Equal(t, "calls, one for each outer attempt", fn.Calls(), 3)
			testutil.Matches(t, err, errA, retry.ErrMaxAttempts)
			testutil.Equal(t, "message", testutil.Holds[*retry.Error](t, err).Last.Error(), failure.Error())
		})
	}
}

func TestAnOutermostMarkIsRemoved(t *testing.T) {
	p := retry.Policy{If: retry.Is(errB)}
	for _, failure := range []error{retry.Permanent(errA), retry.Progress(errA), retry.Progress(retry.Permanent(errA))} {
		testutil.Equal(t, "error", retry.Run(t.Context(), p, testutil.Always(failure).Run), errA)
	}
}

func TestAUsedMarkCanBeRenewed(t *testing.T) {
	p, fn := retry.Policy{Backoff: noWait}, testutil.Always(wrap(retry.Permanent(errA)))
	err := retry.Run(t.Context(), p, func(ctx context.Context) error { return retry.Permanent(retry.Run(ctx, p, fn.Run)) })
	testutil.Matches(t, err, errA)
	testutil.Equal(t, "calls", fn.Calls(), 1)
}

func TestProgressStartsLimitsAndBackoffsAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Attempts: 3, Backoff: retry.Schedule(seconds(1, 10))}
		rec, fn := testutil.Record(&p), testutil.Fails(errA, errA, wrap(retry.Progress(errB)), errA, errC)

		err := retry.Run(t.Context(), p, fn.Run)

		testutil.Matches(t, err, errC, retry.ErrMaxAttempts)
		testutil.Equal(t, "starts", fn.Starts, seconds(0, 1, 11, 12, 22))
		testutil.Equal(t, "attempts reported", testutil.Holds[*retry.Error](t, err).Attempts, 5)
		testutil.Equal(t, "elapsed reported", rec.Done[0].Elapsed, 22*sec)
	})
}

func TestProgressRestartsMaxElapsedFromTheAttemptsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := testutil.Fails(retry.Progress(errA), errA, errA)
		fn.Takes = 10 * sec
		testutil.Matches(t, retry.Run(t.Context(), retry.Policy{Backoff: oneSecond, MaxElapsed: 5 * sec}, fn.Run), retry.ErrMaxElapsed)
		testutil.Equal(t, "starts", fn.Starts, seconds(0, 11))
	})
}

func TestProgressReachesNoOuterLoopOnAnyWayOut(t *testing.T) {
	for name, inner := range map[string]retry.Policy{
		"refused":       {If: retry.Is(errB)},
		"attempts used": {Attempts: 1},
		"out of time":   {MaxElapsed: time.Nanosecond, Backoff: oneSecond},
		"budget":        {Budget: emptyBudget()},
	} {
		t.Run(name, func(t *testing.T) {
			progress := wrap(retry.Progress(errA))
			fn := testutil.Fails(progress, progress, progress)
			err := retry.Run(t.Context(), retry.Policy{Attempts: 2, Backoff: noWait},
				func(ctx context.Context) error { return retry.Run(ctx, inner, fn.Run) })
			testutil.Matches(t, err, errA)
			testutil.Equal(t, "calls", fn.Calls(), 2)
		})
	}
}

func TestRequestsForAWait(t *testing.T) {
	for name, tc := range map[string]struct {
		err    error
		lo, hi time.Duration
	}{
		"After":                   {retry.After(10*sec, errA), 10 * sec, 11 * sec},
		"a RetryAfter method":     {wrap(throttled(10 * sec)), 10 * sec, 11 * sec},
		"behind As":               {listError{throttled(10 * sec)}, 10 * sec, 11 * sec},
		"longest behind As":       {listError{retry.After(2*sec, errA), retry.After(10*sec, errB)}, 10 * sec, 11 * sec},
		"cleared behind As":       {listError{retry.After(0, retry.After(time.Hour, errA))}, sec, sec},
		"shorter than backoff":    {retry.After(ms, errA), sec, sec},
		"negative":                {retry.After(-time.Hour, throttled(-time.Hour)), sec, sec},
		"hides those beneath":     {retry.After(10*sec, throttled(time.Hour)), 10 * sec, 11 * sec},
		"zero clears":             {retry.After(0, throttled(time.Hour)), sec, sec},
		"longest of joined":       {errors.Join(throttled(2*sec), throttled(20*sec), retry.After(0, throttled(time.Hour))), 20 * sec, 22 * sec},
		"longest possible":        {retry.After(math.MaxInt64, errA), math.MaxInt64, math.MaxInt64},
		"nearly longest possible": {retry.After(math.MaxInt64-5, errA), math.MaxInt64 - 5, math.MaxInt64},
	} {
		t.Run(name, func(t *testing.T) {
			var delays []time.Duration
			for range 200 {
				ctx, cancel := context.WithCancel(t.Context())
				p := retry.Policy{Backoff: oneSecond, Attempts: retry.Unlimited, OnRetry: func(_ context.Context, e retry.Event) {
					delays = append(delays, e.Delay)
					cancel()
				}}
				testutil.Matches(t, retry.Run(ctx, p, testutil.Always(tc.err).Run), context.Canceled)
			}
			lo, hi := slices.Min(delays), slices.Max(delays)
			if lo < tc.lo || hi > tc.hi || hi-lo < (tc.hi-tc.lo)/2 {
				t.Errorf("waits run from %v to %v, want them spread from %v to %v", lo, hi, tc.lo, tc.hi)
			}
		})
	}
}

func TestTheRandomPartOfAWaitNeverCostsTheRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 100 {
			testutil.OK(t, retry.Run(within(t, 10*sec+1), retry.Policy{}, testutil.Fails(throttled(10*sec)).Run))
			testutil.OK(t, retry.Run(t.Context(), retry.Policy{MaxElapsed: 10 * sec}, testutil.Fails(throttled(10*sec)).Run))
			testutil.OK(t, retry.Run(t.Context(), retry.Policy{MaxRetryAfter: 10 * sec}, testutil.Fails(throttled(10*sec)).Run))
		}
	})
}

func TestMaxRetryAfterDoesNotCapTheBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := testutil.Fails(errA)
		testutil.OK(t, retry.Run(t.Context(), retry.Policy{Backoff: retry.Constant(time.Minute), MaxRetryAfter: sec}, fn.Run))
		testutil.Equal(t, "starts", fn.Starts, seconds(0, 60))
	})
}

// usedUp returns err as it leaves a loop, with its marks still in its tree.
func usedUp(err error) error {
	return retry.Run(context.Background(), retry.Policy{If: retry.Any()}, testutil.Always(wrap(err)).Run)
}

func TestWhereProgressIsFound(t *testing.T) {
	for name, tc := range map[string]struct {
		err   error
		found bool
	}{
		"joined first":             {errors.Join(retry.Progress(errA), errB), true},
		"joined last":              {errors.Join(errB, retry.Progress(errA)), true},
		"behind As":                {listError{errB, retry.Progress(errA)}, true},
		"behind As and a used one": {listError{usedUp(retry.Permanent(errB)), retry.Progress(errA)}, true},
		"used up behind As":        {listError{usedUp(retry.Progress(errA))}, false},
	} {
		err := retry.Run(t.Context(), retry.Policy{Attempts: 2, Backoff: noWait}, testutil.Fails(errA, tc.err).Run)
		testutil.Equal(t, name, err == nil, tc.found)
	}
}

func TestNextSpreadsAWaitThatWasAskedFor(t *testing.T) {
	var delays []time.Duration
	for range 200 {
		delay, _ := retry.Policy{Backoff: noWait}.Next(1, throttled(10*sec))
		delays = append(delays, delay)
	}
	if lo, hi := slices.Min(delays), slices.Max(delays); lo < 10*sec || hi > 11*sec || hi-lo < sec/2 {
		t.Errorf("waits run from %v to %v", lo, hi)
	}
}

// A twoWayWrapper shows what it wraps through both Unwrap and As, and counts the looks.
type twoWayWrapper struct {
	error
	looks *int
}

func (w twoWayWrapper) Unwrap() error      { *w.looks++; return w.error }
func (w twoWayWrapper) As(target any) bool { *w.looks++; return errors.As(w.error, target) }

func TestMarksBetweenWrappersWithUnwrapAndAsAreReadInLinearTime(t *testing.T) {
	for _, depth := range []int{12, 1200} {
		looks, failure := 0, retry.Permanent(errA)
		for range depth {
			failure = twoWayWrapper{retry.After(sec, failure), &looks}
		}
		_, again := retry.Policy{}.Next(1, failure)
		if again || looks > 10*depth {
			t.Fatalf("at depth %d: %d looks, and retried: %t", depth, looks, again)
		}
	}
}

// A chain shows its first member through As, and the rest through Unwrap.
type chain []error

func (c chain) Error() string      { return fmt.Sprint([]error(c)) }
func (c chain) As(target any) bool { return errors.As(c[0], target) }
func (c chain) Unwrap() error      { return errors.Join(c[1:]...) }

func TestAMarkThatOnlyAsShowsIsFoundBesideOneThatUnwrapShows(t *testing.T) {
	_, again := retry.Policy{}.Next(1, chain{retry.Permanent(errA), retry.After(sec, errB)})
	if again {
		t.Error("Next would retry it")
	}
}
