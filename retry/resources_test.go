package retry_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestACallAllocatesOnceHoweverManyAttemptsItMakes(t *testing.T) {
	ctx, failure := t.Context(), errors.Join(errB, wrap(errA))
	for name, p := range map[string]retry.Policy{
		"plain":        {},
		"with If":      {If: retry.Any(retry.As[*codeError](), retry.Is(errA))},
		"with All":     {If: retry.All(retry.Not(retry.Transient), retry.Not(retry.Code(coder.Code, 1)))},
		"with Host":    {Host: new(retry.Host)},
		"with Budget":  {Budget: &retry.Budget{Ratio: 10}},
		"with OnRetry": {OnRetry: func(context.Context, retry.Event) {}},
	} {
		p.Attempts, p.Backoff = 5, noWait
		for _, failures := range []int{0, 3} {
			allocs := testing.AllocsPerRun(100, func() {
				calls := 0
				_, err := retry.DoValue(ctx, p, func(context.Context) (int, error) {
					if calls++; calls <= failures {
						return 0, failure
					}
					return calls, nil
				})
				testutil.OK(t, err)
			})
			if allocs != 1 {
				t.Errorf("%s, %d failures: %v allocations", name, failures, allocs)
			}
		}
	}
}

func TestAMillionFailuresTakeFlatMemory(t *testing.T) {
	failures := testutil.Many(1_000_000)
	var early, late int64
	_, err := retry.Do(t.Context(), retry.Policy{Attempts: failures, Backoff: noWait},
		func(_ context.Context, attempt int) (int, bool, error) {
			switch attempt {
			case 100:
				early = testutil.LiveHeap()
			case failures:
				late = testutil.LiveHeap()
			}
			return 0, true, &codeError{attempt}
		})
	testutil.Equal(t, "attempts", testutil.Holds[*retry.Error](t, err).Attempts, failures)
	if late-early > 100<<10 {
		t.Errorf("the heap grew by %d bytes", late-early)
	}
}

func TestOnePolicyServesAThousandGoroutinesAndStartsNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callers = 1000
		p := retry.Policy{
			If:             retry.Any(retry.As[coder](), retry.Is(errA)),
			Backoff:        retry.Exponential{Base: sec, Jitter: retry.EqualJitter},
			Rules:          []retry.Rule{{If: retry.Is(errA), Attempts: 3}},
			AttemptTimeout: time.Minute,
			Budget:         &retry.Budget{Burst: 3 * callers},
		}
		rec, shared := testutil.Record(&p), wrap(retry.Progress(errA))
		before := runtime.NumGoroutine()
		var wg sync.WaitGroup
		for range callers {
			wg.Go(func() {
				if v, err := retry.DoValue(t.Context(), p, testutil.Fails(shared, errA, &codeError{}).Value); v != 4 || err != nil {
					t.Errorf("got %v, %v", v, err)
				}
			})
		}
		synctest.Wait()
		if started := runtime.NumGoroutine() - before; started > callers+10 { // the runtime starts a few of its own
			t.Errorf("%d goroutines for %d waiting calls", started, callers)
		}
		wg.Wait()
		testutil.Equal(t, "OnRetry and OnDone calls", []int{len(rec.Retries), len(rec.Done)}, []int{3 * callers, callers})
	})
}

// A timer or a context left behind would stay reachable, from the runtime or
// from the long-lived parent. A goroutine left behind would fail synctest.
func TestNothingOutlivesACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Backoff: retry.Constant(time.Hour), AttemptTimeout: 24 * time.Hour}
		calls := func() {
			for range testutil.Size(2000, 10_000) {
				testutil.OK(t, retry.Run(t.Context(), p, testutil.Fails().Run))
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(ms, cancel)
				testutil.Matches(t, retry.Run(ctx, p, testutil.Always(errA).Run), context.Canceled)
			}
		}
		calls()
		before := testutil.LiveHeap()
		calls()
		if grown := testutil.LiveHeap() - before; grown > 200<<10 {
			t.Errorf("the heap grew by %d bytes", grown)
		}
	})
}
