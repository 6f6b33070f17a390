package retry_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

type limiterFunc func(context.Context) error

func (f limiterFunc) Wait(ctx context.Context) error { return f(ctx) }

// takingAMinute is a limiter whose every turn comes after a minute.
var takingAMinute = limiterFunc(func(context.Context) error {
	time.Sleep(time.Minute)
	return nil
})

func TestEverySendWaitsItsTurnOutsideAttemptTimeout(t *testing.T) {
	for name, call := range shapes {
		virtual(t, name, func(t *testing.T) {
			start := time.Now()
			fn := testutil.Fails(errA, errA)
			err := call(t.Context(), retry.Policy{Limiter: takingAMinute, AttemptTimeout: sec, Backoff: oneSecond}, func(ctx context.Context) error {
				testutil.OK(t, ctx.Err())
				return fn.Run(ctx)
			})
			testutil.OK(t, err)
			testutil.Equal(t, "starts", fn.Starts, seconds(0, 61, 122))
			testutil.Equal(t, "time", time.Since(start), 182*sec)
		})
	}
}

func TestALimitersErrorEndsTheCall(t *testing.T) {
	for name, call := range shapes {
		for turns := range 2 {
			virtual(t, name, func(t *testing.T) {
				fn := testutil.Always(errA)
				limiter := limiterFunc(func(context.Context) error {
					if fn.Calls() < turns {
						return nil
					}
					return errB
				})
				err := call(t.Context(), retry.Policy{Limiter: limiter}, fn.Run)
				testutil.Equal(t, "calls", fn.Calls(), turns)
				testutil.Matches(t, err, []error{errB, errA}[:turns+1]...)
			})
		}
	}
}

func TestEachCallOfABatchWaitsItsTurn(t *testing.T) {
	virtual(t, "InBatches", func(t *testing.T) {
		fn := testutil.Fails()
		_, err := retry.InBatches(t.Context(), retry.Policy{Limiter: takingAMinute}, upTo(6), 2, func(ctx context.Context, items []int) ([]retry.Result[int], error) {
			return make([]retry.Result[int], len(items)), fn.Run(ctx)
		})
		testutil.OK(t, err)
		testutil.Equal(t, "starts", fn.Starts, seconds(0, 60, 120))
	})
}

func TestAHedgedCopyWaitsItsTurn(t *testing.T) {
	virtual(t, "Hedged", func(t *testing.T) {
		start := time.Now()
		copyAt, err := retry.Hedged(t.Context(), retry.Policy{Limiter: takingAMinute}, &retry.Hedge{After: sec}, func(ctx context.Context, run int) (time.Duration, error) {
			if run == 1 {
				<-ctx.Done()
				return 0, ctx.Err()
			}
			return time.Since(start), nil
		})
		testutil.OK(t, err)
		testutil.Equal(t, "the copy's start", copyAt, 121*sec)
	})
}

func TestNextIgnoresTheLimiter(t *testing.T) {
	p := retry.Policy{Backoff: oneSecond, Limiter: limiterFunc(func(context.Context) error { return errB })}
	if wait, again := p.Next(1, errA); wait != sec || !again {
		t.Errorf("got %v, %v", wait, again)
	}
}

func TestATurnThatComesAfterMaxElapsed(t *testing.T) {
	for backoff, want := range map[time.Duration][]time.Duration{sec: seconds(0), time.Hour: seconds(0, 90)} {
		virtual(t, backoff.String(), func(t *testing.T) {
			fn := testutil.Always(errA)
			p := retry.Policy{Limiter: takingAMinute, MaxElapsed: 90 * sec, Backoff: retry.Constant(backoff)}
			testutil.Matches(t, retry.Run(t.Context(), p, fn.Run), retry.ErrMaxElapsed)
			testutil.Equal(t, "starts", fn.Starts, want)
		})
	}
}

func TestACallThatHasGivenUpTakesNoTurn(t *testing.T) {
	turns := 0
	p := retry.Policy{Attempts: 2, Backoff: noWait, Limiter: limiterFunc(func(context.Context) error { turns++; return nil })}
	testutil.Matches(t, retry.Run(t.Context(), p, testutil.Fails(errA, errA).Run), retry.ErrMaxAttempts)
	testutil.Equal(t, "turns", turns, 2)
}

func TestALimitersErrorIsTheReasonEvenAfterMaxElapsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := testutil.Fails(nil, errB)
		turns.Takes = time.Minute
		p := retry.Policy{Limiter: limiterFunc(turns.Run), MaxElapsed: 90 * sec, Backoff: noWait}
		testutil.Matches(t, retry.Run(t.Context(), p, testutil.Always(errA).Run), errA, errB)
	})
}

func TestARetrysWaitForItsTurnEndsAtMaxElapsed(t *testing.T) {
	for name, call := range shapes {
		for _, backoff := range []time.Duration{sec, time.Hour} {
			virtual(t, name, func(t *testing.T) {
				fn := testutil.Always(errA)
				queue := limiterFunc(func(ctx context.Context) error {
					if fn.Calls() > 0 {
						<-ctx.Done()
					}
					return ctx.Err()
				})
				start := time.Now()
				err := call(t.Context(), retry.Policy{Limiter: queue, MaxElapsed: 2 * sec, Backoff: retry.Constant(backoff)}, fn.Run)
				testutil.Matches(t, err, errA, retry.ErrMaxElapsed)
				testutil.Misses(t, err, context.Canceled)
				testutil.Equal(t, "time", time.Since(start).Truncate(100*ms), 2*sec)
			})
		}
	}
}
