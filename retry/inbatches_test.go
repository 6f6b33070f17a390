package retry_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestWhatEndsARound(t *testing.T) {
	for name, tc := range map[string]struct {
		answers results // to the first call; every other succeeds
		err     error
		calls   string // with | between rounds
	}{
		"nothing":               {results{{}, {}}, nil, "[1 2][3 4][5]"},
		"one item is retried":   {results{{Err: errA}, {}}, nil, "[1 2][3 4][5]|[1]"},
		"every item is refused": {results{{Err: errC}, {Err: errC}}, nil, "[1 2][3 4][5]"},
		"every item is retried": {results{{Err: errA}, {Err: harmless}}, nil, "[1 2]|[3 4][5 1][2]"},
		"retried, or in doubt":  {results{{Err: errA}, {Err: errLost}}, nil, "[1 2]|[3 4][5 1]"},
		"a wait is asked for":   {results{{}, {Err: throttled(sec)}}, nil, "[1 2]|[3 4][5 2]"},
		"the call fails":        {nil, errA, "[1 2]|[3 4][5 1][2]"},
		"the call is refused":   {nil, errC, "[1 2]|[3 4][5]"},
		"an unclear answer":     {results{{}}, nil, "[1 2]|[3 4][5]"},
	} {
		virtual(t, name, func(t *testing.T) {
			var calls string
			p := retry.Policy{If: retry.Not(retry.Is(errC)), OnRetry: func(_ context.Context, e retry.Event) {
				calls += "|"
				testutil.Says(t, e.Err, "items failed")
			}}
			_, _ = retry.InBatches(t.Context(), p, upTo(5), 2, func(_ context.Context, pending []int) (results, error) {
				isFirst := calls == ""
				calls += fmt.Sprint(pending)
				if isFirst {
					return tc.answers, tc.err
				}
				return make(results, len(pending)), nil
			})
			testutil.Equal(t, "calls", calls, tc.calls)
		})
	}
}

func TestTenThousandItemsOfWhichATenthAreThrottled(t *testing.T) {
	for _, throttle := range []error{errA, throttled(sec)} {
		synctest.Test(t, func(t *testing.T) {
			stored, seen, calls := make([]int, 10_000), 0, 0
			_, err := retry.InBatches(t.Context(), retry.Policy{Budget: new(retry.Budget)}, upTo(len(stored)), 25, func(_ context.Context, pending []int) (results, error) {
				calls++
				answers := make(results, len(pending))
				for i, item := range pending {
					seen++
					if seen%10 == 0 {
						answers[i].Err = throttle
					} else {
						stored[item-1]++
					}
				}
				return answers, nil
			})
			testutil.OK(t, err)
			t.Logf("%d calls", calls)
			if slices.Min(stored) != 1 || slices.Max(stored) != 1 || calls > 460 {
				t.Errorf("stored from %d to %d times each, in %d calls", slices.Min(stored), slices.Max(stored), calls)
			}
		})
	}
}

func TestAnOutageCostsOneCallPerAttempt(t *testing.T) {
	for name, failure := range map[string]error{"retried": errA, "refused": retry.Permanent(errA), "unknown": errLost, "marked": harmless} {
		virtual(t, name, func(t *testing.T) {
			calls := 0
			got, err := retry.InBatches(t.Context(), retry.Policy{}, upTo(10_000), 25, func(context.Context, []int) (results, error) {
				calls++
				return nil, failure
			})
			testutil.Equal(t, "calls", calls, 10)
			testutil.Matches(t, err, retry.ErrMaxAttempts)
			unknown := errors.Is(failure, retry.ErrOutcomeUnknown)
			testutil.Equal(t, "the last that was sent is in doubt", errors.Is(got[249].Err, retry.ErrOutcomeUnknown), unknown)

			unsent := testutil.Holds[*retry.Error](t, got[250].Err)
			testutil.Misses(t, unsent, retry.ErrOutcomeUnknown)
			_, again := retry.Policy{If: retry.Is(errA)}.Next(1, unsent)
			testutil.Says(t, unsent, "never sent", failure.Error())
			if again == unknown {
				t.Errorf("Next says %v of %v", again, unsent)
			}
		})
	}
}

func TestARoundCostsBudgetOnlyIfItBeginsWithAnItemThatWasSent(t *testing.T) {
	calls := 0
	_, err := retry.InBatches(t.Context(), retry.Policy{Backoff: noWait, Budget: emptyBudget()}, upTo(6), 2, func(context.Context, []int) (results, error) {
		calls++
		return nil, errA
	})
	testutil.Matches(t, err, retry.ErrBudgetSpent)
	testutil.Equal(t, "calls", calls, 3)
}

func TestARefusedCallsWaitHoldsUpTheOtherItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := testutil.Fails(retry.Permanent(throttled(time.Minute)))
		_, _ = retry.InBatches(t.Context(), retry.Policy{}, upTo(2), 1, func(ctx context.Context, _ []int) (results, error) {
			if err := fn.Run(ctx); err != nil {
				return nil, err
			}
			return results{{}}, nil
		})
		testutil.Equal(t, "the second call's start", fn.Starts[1].Truncate(time.Minute), time.Minute)
	})
}

func TestAttemptTimeoutBoundsEachCallAndTheContextTheRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var previous context.Context
		got, err := retry.InBatches(canceledAfter(t, 2500*ms), retry.Policy{AttemptTimeout: 2 * sec}, upTo(5), 1, func(ctx context.Context, _ []int) (results, error) {
			if previous != nil {
				testutil.Misses(t, previous.Err())
			}
			previous = ctx
			deadline, _ := ctx.Deadline()
			testutil.Equal(t, "time allowed", time.Until(deadline), 2*sec)
			time.Sleep(sec)
			return results{{}}, nil
		})
		testutil.Matches(t, err, errCause)
		testutil.Equal(t, "the third", got[2].Err, nil)
		testutil.Equal(t, "the fourth", got[3].Err.Error(), "retry: gave up after 1 attempt (context canceled: shutting down): the item was never sent")
	})
}

func TestASizeBelowOneIsInvalid(t *testing.T) {
	for _, items := range [][]int{nil, upTo(1)} {
		got, err := retry.InBatches(t.Context(), retry.Policy{}, items, 0, new(bulk).put)
		testutil.Matches(t, err, retry.ErrInvalidPolicy)
		testutil.Equal(t, "message", err.Error(), "retry: invalid policy: size is 0, want 1 or more")
		testutil.Equal(t, "results", got, slices.Repeat(results{{Err: err}}, len(items)))
	}
}

func TestNoCallOfABatchFollowsTheEndOfItsContext(t *testing.T) {
	for _, failure := range []error{nil, errA, retry.Permanent(errA), errLost} {
		for _, whole := range []bool{false, true} {
			ctx, cancel := context.WithCancel(t.Context())
			calls := 0
			p := retry.Policy{Backoff: noWait}
			got, _ := retry.InBatches(ctx, p, upTo(3), 1, func(context.Context, []int) (results, error) {
				calls++
				cancel()
				if whole && failure != nil {
					return nil, failure
				}
				return results{{Err: failure}}, nil
			})
			testutil.Equal(t, fmt.Sprint("calls after ", failure), calls, 1)
			testutil.Matches(t, got[2].Err, context.Canceled)
		}
	}
}
