package retry_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestAnEndedContextMeansNoAttempt(t *testing.T) {
	for _, cause := range []error{context.Canceled, errCause} {
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(cause)
		var p retry.Policy
		rec, fn := testutil.Record(&p), testutil.Fails()

		err := retry.Run(ctx, p, fn.Run)

		testutil.Matches(t, err, context.Canceled, cause)
		testutil.Judges(t, "GaveUp", retry.GaveUp, err, false)
		testutil.Equal(t, "calls", fn.Calls(), 0)
		testutil.Equal(t, "OnDone's attempt", rec.Done[0].Attempt, 0)
		testutil.Equal(t, "OnDone's error", rec.Done[0].Err, err)
	}
}

func TestNoCallMakesAnAttemptUnderAnEndedContextOrAnInvalidPolicy(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	fn := testutil.Fails()
	for ctx, p := range map[context.Context]retry.Policy{ended: {}, t.Context(): {Attempts: -1}} {
		_, fromDoValue := retry.DoValue(ctx, p, fn.Value)
		_, fromDo := retry.Do(ctx, p, func(ctx context.Context, _ int) (int, bool, error) { return 0, true, fn.Run(ctx) })
		for _, err := range []error{retry.Run(ctx, p, fn.Run), fromDoValue, fromDo} {
			testutil.Misses(t, err)
		}
	}
	testutil.Equal(t, "calls", fn.Calls(), 0)
}

func TestCancelIsSeenEvenWithNoWait(t *testing.T) {
	for range 1000 { // a select between a ready timer and a ready ctx would fail half of these
		ctx, cancel := context.WithCancel(t.Context())
		calls := 0
		err := retry.Run(ctx, retry.Policy{Backoff: noWait}, func(context.Context) error { calls++; cancel(); return errA })
		testutil.Matches(t, err, errA, context.Canceled)
		testutil.Equal(t, "calls", calls, 1)
	}
}

func TestCancelInOnRetryPreventsTheRetry(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	p, fn := retry.Policy{Backoff: noWait, OnRetry: func(context.Context, retry.Event) { cancel() }}, testutil.Always(errA)
	testutil.Matches(t, retry.Run(ctx, p, fn.Run), errA, context.Canceled)
	testutil.Equal(t, "calls", fn.Calls(), 1)
}

func TestAContextErrorOfFnsOwnIsOrdinary(t *testing.T) {
	for _, own := range []error{context.Canceled, context.DeadlineExceeded} {
		err := retry.Run(t.Context(), retry.Policy{Attempts: 2, Backoff: noWait}, testutil.Always(own).Run)
		testutil.Equal[error](t, "error", err, &retry.Error{Attempts: 2, Reason: retry.ErrMaxAttempts, Last: own, Earlier: []error{own}})
	}
}

func TestCancelDuringAWaitKeepsTheFailureAndTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := retry.Run(canceledAfter(t, 1500*ms), retry.Policy{Backoff: oneSecond}, testutil.Always(errA, errB).Run)

		testutil.Matches(t, err, errB, context.Canceled, errCause)
		testutil.Misses(t, err, errA)
		testutil.Equal(t, "time taken", time.Since(start), 1500*ms)
	})
}

func TestADeadlineDuringAnAttemptKeepsTheFailureBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := retry.Do(within(t, time.Minute), retry.Policy{Backoff: noWait},
			func(ctx context.Context, attempt int) (int, bool, error) {
				if attempt < 3 {
					return 0, true, []error{errA, wrap(retry.Progress(retry.After(10*sec, errB)))}[attempt-1]
				}
				<-ctx.Done()
				return 0, true, ctx.Err()
			})
		testutil.Matches(t, err, context.DeadlineExceeded, errB)
		testutil.Misses(t, err, errA)

		// To an outer loop, the earlier failure's Progress and wait are spent.
		outer := testutil.Fails(err, err, err)
		testutil.Matches(t, retry.Run(t.Context(), retry.Policy{Attempts: 2, Backoff: oneSecond}, outer.Run), retry.ErrMaxAttempts)
		testutil.Equal(t, "outer starts", outer.Starts, seconds(0, 1))
	})
}

// lagging has a deadline that its Err has not noticed.
type lagging struct {
	context.Context
	deadline time.Time
}

func (c lagging) Deadline() (time.Time, bool) { return c.deadline, true }

func TestADeadlineCountsByTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := testutil.Always(errA, errB)
		fn.Takes = sec
		err := retry.Run(lagging{t.Context(), time.Now().Add(2 * sec)}, retry.Policy{Backoff: noWait}, fn.Run)

		testutil.Matches(t, err, errA, errB)
		testutil.Equal(t, "reason", testutil.Holds[*retry.Error](t, err).Reason, context.DeadlineExceeded)
	})
}

func TestAWaitThatReachesTheDeadlineIsNotBegun(t *testing.T) {
	for wait, calls := range map[time.Duration]int{time.Minute: 1, 5 * sec: 1, 5*sec - 1: 2, math.MaxInt64: 1} {
		virtual(t, wait.String(), func(t *testing.T) {
			fn, start := testutil.Always(errA), time.Now()
			err := retry.Run(within(t, 5*sec), retry.Policy{Backoff: retry.Constant(wait)}, fn.Run)

			testutil.Matches(t, err, errA, retry.ErrDeadlineTooNear, context.DeadlineExceeded)
			testutil.Equal(t, "calls", fn.Calls(), calls)
			testutil.Equal(t, "returned at", time.Since(start), fn.Starts[calls-1])
		})
	}
}

func TestMaxElapsed(t *testing.T) {
	virtual(t, "lets an attempt start on the limit", func(t *testing.T) {
		fn := testutil.Always(errA)
		testutil.Matches(t, retry.Run(t.Context(), retry.Policy{Backoff: oneSecond, MaxElapsed: 2 * sec}, fn.Run), retry.ErrMaxElapsed)
		testutil.Equal(t, "starts", fn.Starts, seconds(0, 1, 2))
	})
	virtual(t, "never interrupts an attempt", func(t *testing.T) {
		testutil.OK(t, retry.Run(t.Context(), retry.Policy{MaxElapsed: sec}, func(ctx context.Context) error {
			time.Sleep(time.Hour)
			return ctx.Err()
		}))
	})
	virtual(t, "is checked again after a slow hook", func(t *testing.T) {
		p := retry.Policy{Backoff: noWait, MaxElapsed: sec, OnRetry: func(context.Context, retry.Event) { time.Sleep(2 * sec) }}
		fn := testutil.Always(errA)
		testutil.Matches(t, retry.Run(t.Context(), p, fn.Run), errA, retry.ErrMaxElapsed)
		testutil.Equal(t, "calls", fn.Calls(), 1)
	})
	virtual(t, "does not overflow on the longest wait", func(t *testing.T) {
		fn := testutil.Always(retry.After(math.MaxInt64, errA))
		fn.Takes = sec
		testutil.Matches(t, retry.Run(t.Context(), retry.Policy{MaxElapsed: time.Hour}, fn.Run), retry.ErrMaxElapsed)
	})
}

func TestAttemptTimeout(t *testing.T) {
	p := retry.Policy{Attempts: 3, Backoff: noWait, AttemptTimeout: sec, If: retry.Is(retry.ErrAttemptTimeout)}

	virtual(t, "ends each attempt", func(t *testing.T) {
		start := time.Now()
		err := retry.Run(t.Context(), p, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		testutil.Matches(t, err, retry.ErrAttemptTimeout, context.DeadlineExceeded, retry.ErrMaxAttempts)
		testutil.Equal(t, "time taken", time.Since(start), 3*sec)
	})
	virtual(t, "goes by the clock, whatever the error", func(t *testing.T) {
		fn := testutil.Always(errA)
		fn.Takes = sec
		testutil.Matches(t, retry.Run(t.Context(), p, fn.Run), errA, retry.ErrAttemptTimeout, retry.ErrMaxAttempts)
		fn.Takes = sec - 1
		testutil.Equal(t, "an error just in time", retry.Run(t.Context(), p, fn.Run), errA)
	})
	virtual(t, "leaves a late success alone", func(t *testing.T) {
		fn := testutil.Fails()
		fn.Takes = time.Hour
		testutil.OK(t, retry.Run(t.Context(), p, fn.Run))
	})
	virtual(t, "leaves a late Permanent final, and uses it up", func(t *testing.T) {
		fn := testutil.Always(retry.Permanent(errA))
		fn.Takes = sec
		err := retry.Run(t.Context(), p, func(ctx context.Context) error { return retry.Run(ctx, p, fn.Run) })
		testutil.Matches(t, err, errA, retry.ErrAttemptTimeout)
		testutil.Equal(t, "calls, one for each outer attempt", fn.Calls(), 3)
	})
	virtual(t, "is not blamed for the caller's deadline", func(t *testing.T) {
		err := retry.Run(within(t, sec/2), p, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		testutil.Misses(t, err, retry.ErrAttemptTimeout)
	})
	virtual(t, "ends fn's ctx when fn returns", func(t *testing.T) {
		ctx, err := retry.DoValue(t.Context(), p, func(ctx context.Context) (context.Context, error) { return ctx, nil })
		testutil.Matches(t, errors.Join(err, ctx.Err()), context.Canceled)
	})
	virtual(t, "unset, gives fn a ctx that ends only with the caller's", func(t *testing.T) {
		done, _ := retry.DoValue(t.Context(), retry.Policy{}, func(ctx context.Context) (<-chan struct{}, error) { return ctx.Done(), nil })
		if done != t.Context().Done() {
			t.Error("fn's context has an end of its own")
		}
	})
}
