package retry_test

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestAnItemThatWasNeverSentMatchesTheCauseAndNotTheDoubt(t *testing.T) {
	for name, failure := range map[string]error{
		"joined":     errors.Join(syscall.ECONNRESET, retry.ErrOutcomeUnknown),
		"wrapped":    wrap(fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, wrap(syscall.ECONNRESET))),
		"in a list":  listError{retry.ErrOutcomeUnknown, syscall.ECONNRESET},
		"idempotent": retry.Idempotent(errors.Join(syscall.ECONNRESET, retry.ErrOutcomeUnknown)),
	} {
		got, _ := retry.InBatches(t.Context(), retry.Policy{Attempts: 3, Backoff: noWait}, upTo(1000), 10,
			func(context.Context, []int) (results, error) { return nil, failure })

		testutil.Matches(t, got[0].Err, syscall.ECONNRESET, retry.ErrOutcomeUnknown)
		testutil.Matches(t, got[999].Err, syscall.ECONNRESET)
		testutil.Misses(t, got[999].Err, retry.ErrOutcomeUnknown)
		if _, again := (retry.Policy{If: retry.Transient}).Next(1, got[999].Err); !again {
			t.Errorf("%s: a job queue drops %v", name, got[999].Err)
		}
	}
}

func TestEachCallThatResendsCostsBudget(t *testing.T) {
	calls := 0
	p := retry.Policy{Backoff: noWait, Budget: &retry.Budget{Burst: 10, PerSecond: -1}}
	got, err := retry.InBatches(t.Context(), p, upTo(10_000), 25, func(_ context.Context, pending []int) (results, error) {
		calls++
		answers := make(results, len(pending))
		for i := 1; i < len(answers); i++ {
			answers[i].Err = errA
		}
		return answers, nil
	})
	testutil.Equal(t, "calls: 400 that send each item once, and 10 more", calls, 410)
	testutil.Matches(t, err, retry.ErrBudgetSpent)
	testutil.Matches(t, got[9999].Err, retry.ErrBudgetSpent, errA)
}

func TestALoopDoesNotRepeatABatchInWhichAnItemSucceeded(t *testing.T) {
	asItIs := func(err error) error { return err }
	for name, tc := range map[string]struct {
		first error
		mark  func(error) error
		want  int
	}{
		"an item succeeded":        {nil, asItIs, 1},
		"and its error is wrapped": {nil, wrap, 1},
		"no item succeeded":        {errB, asItIs, 9},
		"marked Idempotent":        {nil, retry.Idempotent, 3},
	} {
		sends := 0
		batch := func(ctx context.Context) error {
			_, err := retry.Batch(ctx, retry.Policy{If: retry.Any()}, upTo(2), func(context.Context, []int) (results, error) {
				sends++
				return results{{Err: tc.first}, {Err: errA}}, nil
			})
			return tc.mark(err)
		}
		p := retry.Policy{Attempts: 3, Backoff: noWait, If: retry.All()}
		err := retry.Run(t.Context(), p, func(ctx context.Context) error { return retry.Run(ctx, p, batch) })

		testutil.Equal(t, name+": sends", sends, tc.want)
		testutil.Matches(t, err, errA)
		testutil.Misses(t, err, retry.ErrOutcomeUnknown)
		if tc.want < 9 {
			testutil.Says(t, err, "retry.Idempotent")
		}
	}
}
