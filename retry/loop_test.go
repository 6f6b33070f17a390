package retry_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	markers "github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// Each case makes its own row apply together with every row below it. Row 11 is
// the retry itself, which the other tests make.
func TestTheFirstRowThatAppliesDecides(t *testing.T) {
	failure := retry.After(time.Hour, errA)
	for row, want := range map[int]error{
		1:  nil,
		2:  failure,
		3:  &retry.Error{Attempts: 1, Last: failure, Reason: context.Canceled},
		4:  failure,
		5:  &retry.Error{Attempts: 1, Last: failure, Reason: retry.ErrMaxAttempts},
		6:  &retry.Error{Attempts: 1, Last: failure, Reason: retry.ErrAlreadyRetried},
		7:  &retry.Error{Attempts: 1, Last: failure, Reason: retry.ErrMaxRetryAfter},
		8:  &retry.Error{Attempts: 1, Last: failure, Reason: retry.ErrMaxElapsed},
		9:  &retry.Error{Attempts: 1, Last: failure, Reason: retry.ErrDeadlineTooNear},
		10: &retry.Error{Attempts: 1, Last: failure, Reason: retry.ErrBudgetSpent},
	} {
		virtual(t, fmt.Sprint("row ", row), func(t *testing.T) {
			p := retry.Policy{Attempts: 2, If: func(error) bool { return row > 4 }, Budget: emptyBudget()}
			deadline := 24 * time.Hour
			if row <= 5 {
				p.Attempts = 1
			}
			if row <= 7 {
				p.MaxRetryAfter = time.Minute
			}
			if row <= 8 {
				p.MaxElapsed = time.Minute
			}
			if row <= 9 {
				deadline = time.Minute
			}
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			defer cancel()
			rec, start := testutil.Record(&p), time.Now()

			v, err := retry.Do(ctx, p, func(_ context.Context, attempt int) (int, bool, error) {
				if row <= 3 {
					cancel()
				}
				if row == 1 {
					return attempt, false, nil
				}
				if row > 2 && row <= 6 {
					return attempt, true, &markers.Failure{AlreadyRetried: true, Err: failure}
				}
				return attempt, row > 2, failure
			})

			testutil.Equal(t, "error", err, want)
			testutil.Equal(t, "value", v, 1)
			testutil.Equal(t, "time taken", time.Since(start), 0)
			testutil.Equal(t, "OnRetry", rec.Retries, nil)
			done := retry.Event{Attempt: 1, Err: want}
			if gaveUp, ok := want.(*retry.Error); ok {
				done.Reason = gaveUp.Reason
			}
			testutil.Equal(t, "OnDone", rec.Done, []retry.Event{done})
		})
	}
}

func TestNoWaitFollowsTheLastAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Name: "load", Attempts: 3, Backoff: oneSecond}
		rec, fn, start := testutil.Record(&p), testutil.Always(errA, errB, errC), time.Now()

		v, err := retry.DoValue(t.Context(), p, fn.Value)

		testutil.Equal[error](t, "error", err, &retry.Error{
			Name: "load", Attempts: 3, Reason: retry.ErrMaxAttempts, Last: errC, Earlier: []error{errA, errB},
		})
		testutil.Equal(t, "value", v, 3)
		testutil.Equal(t, "starts", fn.Starts, seconds(0, 1, 2))
		testutil.Equal(t, "time taken", time.Since(start), 2*sec)
		testutil.Equal(t, "OnRetry calls", len(rec.Retries), 2)
	})
}

func TestAttemptLimit(t *testing.T) {
	for name, tc := range map[string]struct {
		policy retry.Policy
		calls  int
		reason error
	}{
		"zero is 10":                          {retry.Policy{}, 10, retry.ErrMaxAttempts},
		"one is no retry":                     {retry.Policy{Attempts: 1}, 1, retry.ErrMaxAttempts},
		"zero is unlimited under MaxElapsed":  {retry.Policy{Backoff: oneSecond, MaxElapsed: 30 * sec}, 31, retry.ErrMaxElapsed},
		"a set limit holds under MaxElapsed":  {retry.Policy{Attempts: 2, MaxElapsed: time.Hour}, 2, retry.ErrMaxAttempts},
		"the longest MaxElapsed is not short": {retry.Policy{Attempts: 3, MaxElapsed: math.MaxInt64}, 3, retry.ErrMaxAttempts},
	} {
		virtual(t, name, func(t *testing.T) {
			fn := testutil.Always(errA)
			testutil.Matches(t, retry.Run(t.Context(), tc.policy, fn.Run), errA, tc.reason)
			testutil.Equal(t, "calls", fn.Calls(), tc.calls)
		})
	}
}

func TestUnlimitedStillObeysIfPermanentAndHooks(t *testing.T) {
	for name, last := range map[string]error{"If": errB, "Permanent": retry.Permanent(errB)} {
		virtual(t, name, func(t *testing.T) {
			p := retry.Policy{Attempts: retry.Unlimited}
			if name == "If" {
				p.If = retry.Is(errA)
			}
			rec, fn := testutil.Record(&p), testutil.Always(errA, errA, last)

			testutil.Equal(t, "error", retry.Run(t.Context(), p, fn.Run), errB)
			testutil.Equal(t, "calls, OnRetry, OnDone", []int{fn.Calls(), len(rec.Retries), len(rec.Done)}, []int{3, 2, 1})
		})
	}
}

func TestRetryableDoesNotOverruleThePolicy(t *testing.T) {
	var attempts []int
	_, err := retry.Do(t.Context(), retry.Policy{If: retry.Is(errA), Backoff: noWait},
		func(_ context.Context, attempt int) (string, bool, error) {
			attempts = append(attempts, attempt)
			return "", true, []error{errA, errA, errB}[attempt-1]
		})
	testutil.Equal(t, "error", err, errB)
	testutil.Equal(t, "attempt numbers", attempts, []int{1, 2, 3})
}

func TestNoLoopRetriesAnUnknownOutcome(t *testing.T) {
	for _, unknown := range []error{
		retry.ErrOutcomeUnknown,
		errors.Join(wrap(retry.ErrOutcomeUnknown), errA),
		wrap(retry.Permanent(retry.ErrOutcomeUnknown)),
		listError{retry.ErrOutcomeUnknown},
	} {
		p, fn := retry.Policy{Backoff: noWait}, testutil.Always(unknown)

		err := retry.Run(t.Context(), p, func(ctx context.Context) error { return retry.Run(ctx, p, fn.Run) })

		testutil.Matches(t, err, retry.ErrOutcomeUnknown)
		testutil.Equal(t, "message", err.Error(), unknown.Error())
		testutil.Equal(t, "calls", fn.Calls(), 1)
	}
}

func TestNestedLoopsMultiplyUnlessTheyRefuseGaveUp(t *testing.T) {
	for want, matcher := range map[int]retry.Matcher{9: nil, 3: retry.Not(retry.GaveUp)} {
		p, fn := retry.Policy{Attempts: 3, Backoff: noWait, If: matcher}, testutil.Always(errA)
		err := retry.Run(t.Context(), p, func(ctx context.Context) error { return retry.Run(ctx, p, fn.Run) })
		testutil.Matches(t, err, errA)
		testutil.Equal(t, "calls", fn.Calls(), want)
	}
}

func TestAnUncomparableErrorDoesNotPanic(t *testing.T) {
	list := listError{errA}
	p := retry.Policy{Attempts: 3, Backoff: noWait, If: retry.Any(retry.Is(list), retry.As[listError]())}
	for _, failure := range []error{list, retry.Permanent(list), wrap(retry.Progress(retry.Permanent(list)))} {
		err := retry.Run(t.Context(), p, testutil.Always(failure).Run)
		testutil.Equal(t, "error", testutil.Holds[listError](t, err), list)
	}

	ctx, cancel := context.WithCancelCause(t.Context())
	testutil.Matches(t, retry.Run(ctx, p, func(context.Context) error { cancel(list); return list }), errA, context.Canceled)
	testutil.Matches(t, retry.Run(ctx, p, testutil.Fails().Run), errA, context.Canceled)
}

func TestAPanicPassesThroughAndIsNotRetried(t *testing.T) {
	p := retry.Policy{Backoff: noWait, AttemptTimeout: time.Hour}
	rec := testutil.Record(&p)
	var seen []context.Context

	recovered := panicOf(func() {
		_ = retry.Run(t.Context(), p, func(ctx context.Context) error { seen = append(seen, ctx); panic("boom") })
	})

	testutil.Equal[any](t, "panic", recovered, "boom")
	testutil.Equal(t, "calls", len(seen), 1)
	testutil.Equal(t, "the attempt's ctx", seen[0].Err(), context.Canceled)
	testutil.Equal(t, "OnDone", rec.Done, nil)
}

func TestTheValueComesBackWithAFinalError(t *testing.T) {
	for _, p := range []retry.Policy{{If: retry.Any()}, {If: retry.Any(), AttemptTimeout: time.Hour}} {
		v, err := retry.DoValue(t.Context(), p, testutil.Always(errA).Value)
		w, vetoed := retry.Do(t.Context(), p, func(context.Context, int) (int, bool, error) { return 7, false, errB })
		testutil.Equal(t, "values", []int{v, w}, []int{1, 7})
		testutil.Equal(t, "errors", []error{err, vetoed}, []error{errA, errB})
	}
}
