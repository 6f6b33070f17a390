package retry_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func atLeast(n int) func(int) bool { return func(v int) bool { return v >= n } }

func TestNotDoneBypassesIfRulesBudgetAndAttemptTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{
			Attempts: 3, Backoff: oneSecond, AttemptTimeout: sec,
			If: retry.Any(), Rules: []retry.Rule{{Attempts: 1, Backoff: noWait}}, Budget: emptyBudget(),
		}
		rec, fn := testutil.Record(&p), testutil.Fails()
		fn.Takes = 2 * sec

		v, err := retry.Until(t.Context(), p, atLeast(4), fn.Value)

		testutil.Equal[error](t, "error", err, &retry.Error{
			Attempts: 3, Reason: retry.ErrMaxAttempts, Last: retry.ErrNotDone, Earlier: []error{retry.ErrNotDone, retry.ErrNotDone},
		})
		testutil.Equal(t, "the last value", v, 3)
		testutil.Equal(t, "starts", fn.Starts, seconds(0, 3, 6))
		testutil.Equal(t, "levels", rec.Levels(), []string{"DEBUG", "DEBUG", "WARN"})
	})
}

func TestUntilRetriesErrorsAndShowsDoneOnlyGoodValues(t *testing.T) {
	var seen []int
	v, err := retry.Until(t.Context(), retry.Policy{Backoff: noWait},
		func(v int) bool { seen = append(seen, v); return v == 4 }, testutil.Fails(errA, nil, errA).Value)
	testutil.OK(t, err)
	testutil.Equal(t, "value", v, 4)
	testutil.Equal(t, "values shown to done", seen, []int{2, 4})
}

func TestAnErrNotDoneFromFnIsOrdinary(t *testing.T) {
	_, err := retry.Until(t.Context(), retry.Policy{If: retry.Is(errA)}, atLeast(0), testutil.Always(retry.ErrNotDone).Value)
	testutil.Equal(t, "error", err, retry.ErrNotDone)
}

func TestUntilStopsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, err := retry.Until(canceledAfter(t, 2500*ms), retry.Policy{Backoff: oneSecond}, atLeast(9), testutil.Fails().Value)
		testutil.Matches(t, err, retry.ErrNotDone, context.Canceled)
		testutil.Equal(t, "the last value", v, 3)
	})
}
