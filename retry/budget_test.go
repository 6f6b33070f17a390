package retry_test

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// finish makes n calls that each end with err at the first attempt.
func finish(b *retry.Budget, n int, err error) {
	p := retry.Policy{Attempts: 1, If: retry.Is(errA), Budget: b}
	for range n {
		_ = retry.Run(context.Background(), p, func(context.Context) error { return err })
	}
}

func TestWhatAnEmptyBudgetEarns(t *testing.T) {
	for name, tc := range map[string]struct {
		budget *retry.Budget
		calls  int
		err    error
		idle   time.Duration
		want   int
	}{
		"9 successes":            {&retry.Budget{}, 9, nil, 0, 0},
		"10 successes":           {&retry.Budget{}, 10, nil, 0, 1},
		"refused errors":         {&retry.Budget{}, 30, errB, 0, 3},
		"permanent errors":       {&retry.Budget{}, 30, retry.Permanent(errA), 0, 3},
		"unknown outcomes":       {&retry.Budget{}, 30, wrap(retry.ErrOutcomeUnknown), 0, 0},
		"permanent unknowns":     {&retry.Budget{}, 30, retry.Permanent(retry.ErrOutcomeUnknown), 0, 0},
		"give-ups":               {&retry.Budget{}, 30, errA, 0, 0},
		"time":                   {&retry.Budget{}, 0, nil, 5 * sec, 5},
		"fractions of both":      {&retry.Budget{}, 5, nil, sec / 2, 1},
		"no more than Burst":     {&retry.Budget{}, 5000, nil, time.Hour, 100},
		"settings":               {&retry.Budget{Ratio: 0.5, PerSecond: 2, Burst: 20}, 10, nil, 3 * sec, 11},
		"negative settings":      {&retry.Budget{Ratio: -1, PerSecond: -1}, 100, nil, time.Hour, 0},
		"the largest settings":   {&retry.Budget{Ratio: math.MaxFloat64, PerSecond: math.MaxFloat64, Burst: 3}, 2, nil, time.Hour, 3},
		"a thousandth at a time": {&retry.Budget{Ratio: 0.001}, 7000, nil, 0, 7},
	} {
		virtual(t, name, func(t *testing.T) {
			drain(tc.budget)
			finish(tc.budget, tc.calls, tc.err)
			time.Sleep(tc.idle)
			testutil.Equal(t, "retries", drain(tc.budget), tc.want)
		})
	}
}

// synctest also fails if the budget leaves a goroutine behind.
func TestABudgetStartsFullAndSavesNothingWhileFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b retry.Budget
		testutil.Equal(t, "retries at first", drain(&b), 100)
		finish(&b, 5000, nil)
		time.Sleep(time.Hour)
		testutil.Equal(t, "retries when refilled", drain(&b), 100)
		testutil.Equal(t, "retries straight after", drain(&b), 0)
	})
}

func TestRefusalsKeepTheFractionsThatTimeEarned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b retry.Budget
		drain(&b)
		retries := 0
		for range 10_000 {
			time.Sleep(ms)
			retries += drain(&b)
		}
		testutil.Equal(t, "retries in 10 s", retries, 10)
	})
}

func TestARetryIsNeverRefundedAndAGiveUpCostsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Attempts: 2, Backoff: oneSecond, Budget: &retry.Budget{Ratio: -1, PerSecond: -1, Burst: 10}}
		testutil.OK(t, retry.Run(t.Context(), p, testutil.Fails(errA).Run))
		testutil.Matches(t, retry.Run(canceledAfter(t, ms), p, testutil.Always(errA).Run), context.Canceled)
		testutil.Matches(t, retry.Run(within(t, ms), p, testutil.Always(errA).Run), retry.ErrDeadlineTooNear)
		testutil.Equal(t, "retries left", drain(p.Budget), 8)
	})
}

func TestASharedBudgetNeitherLosesNorInventsARetry(t *testing.T) {
	const burst, workers, rounds = 10_000, 50, 100
	b := &retry.Budget{Ratio: 0.25, PerSecond: -1, Burst: burst}
	testutil.Equal(t, "retries at first", drain(b), burst)

	var retries atomic.Int64
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for range rounds {
				finish(b, 1, nil)
				retries.Add(int64(drain(b)))
			}
		})
	}
	wg.Wait()
	testutil.Equal(t, "retries earned", int(retries.Load())+drain(b), workers*rounds/4)
}

func TestEveryKindOfCallEarnsOnceForASuccess(t *testing.T) {
	for name, p := range map[string]retry.Policy{"direct": {}, "through the loop": {MaxElapsed: time.Hour}} {
		p.Budget = &retry.Budget{Ratio: 1, PerSecond: -1}
		drain(p.Budget)
		_ = retry.Run(t.Context(), p, testutil.Fails().Run)
		_, _ = retry.DoValue(t.Context(), p, testutil.Fails().Value)
		_, _ = retry.Do(t.Context(), p, func(context.Context, int) (int, bool, error) { return 0, false, nil })
		_, _ = retry.Until(t.Context(), p, atLeast(0), testutil.Fails().Value)
		p.Attempts = -1
		_ = retry.Run(t.Context(), p, testutil.Fails().Run) // never begins, so earns nothing
		testutil.Equal(t, name, drain(p.Budget), 4)
	}
}

func TestAnInvalidBudgetIsRefusedEveryTime(t *testing.T) {
	p := retry.Policy{Budget: &retry.Budget{Burst: -1}}
	fn := testutil.Fails()
	for range 2 {
		testutil.Matches(t, retry.Run(t.Context(), p, fn.Run), retry.ErrInvalidPolicy)
	}
	testutil.Equal(t, "calls", fn.Calls(), 0)
}
