package retry_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// inAnOutage runs test while other calls keep finding host down.
func inAnOutage(t *testing.T, host *retry.Host, test func()) {
	ctx, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	others.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * ms) {
			_ = retry.Run(ctx, retry.Policy{Host: host, Attempts: 1}, testutil.Always(errA).Run)
		}
	})
	time.Sleep(10 * sec)
	test()
	stop()
	others.Wait()
}

func TestEveryShapeOfCallIsHeldWhileItsHostIsDown(t *testing.T) {
	for name, call := range shapes {
		virtual(t, name, func(t *testing.T) {
			host := new(retry.Host)
			inAnOutage(t, host, func() {
				fn := testutil.Always(errA)
				err := call(t.Context(), retry.Policy{Host: host}, fn.Run)
				testutil.Equal(t, "calls", fn.Calls(), 1)
				testutil.Matches(t, err, errA, retry.ErrBudgetSpent)
				testutil.Says(t, err, "(the host is down, so retries were held)")
				testutil.Equal(t, "down", host.Down(), true)
			})
			time.Sleep(2 * sec)
			testutil.Equal(t, "down, once the failures have stopped", host.Down(), false)
		})
	}
}

func TestEveryShapeOfCallTellsItsHost(t *testing.T) {
	for name, call := range shapes {
		virtual(t, name, func(t *testing.T) {
			p := retry.Policy{Host: new(retry.Host), Attempts: 1}
			for range 5 {
				testutil.Equal(t, "down too early", p.Host.Down(), false)
				_ = call(t.Context(), p, testutil.Always(errA).Run)
			}
			testutil.Equal(t, "down after five failures", p.Host.Down(), true)
			testutil.OK(t, call(t.Context(), p, testutil.Fails().Run))
			testutil.Equal(t, "down after a success", p.Host.Down(), false)
		})
	}
}

func TestWhatAHostDoesNotHold(t *testing.T) {
	for name, tc := range map[string]struct {
		policy  retry.Policy
		failure error
	}{
		"a throttle":              {failure: errB},
		"a call with a Budget":    {policy: retry.Policy{Budget: new(retry.Budget)}, failure: errA},
		"a call that got further": {failure: retry.Progress(errA)},
	} {
		virtual(t, name, func(t *testing.T) {
			p := tc.policy
			p.Host = &retry.Host{Throttled: retry.Is(errB)}
			inAnOutage(t, p.Host, func() {
				testutil.OK(t, retry.Run(t.Context(), p, testutil.Fails(tc.failure, tc.failure).Run))
			})
		})
	}
}

func TestAHeldCallGoesOnWhenItsHostRecovers(t *testing.T) {
	virtual(t, "Run", func(t *testing.T) {
		p := retry.Policy{Host: new(retry.Host), Backoff: retry.Constant(10 * sec)}
		fn := testutil.Fails(errA)
		done := make(chan error)
		inAnOutage(t, p.Host, func() {
			go func() { done <- retry.Run(t.Context(), p, fn.Run) }()
			time.Sleep(25 * sec)
		})
		testutil.OK(t, <-done)
		testutil.Equal(t, "starts", fn.Starts, seconds(0, 30))
	})
}

func TestAHostThatIsDownGetsNoCopy(t *testing.T) {
	virtual(t, "Hedged", func(t *testing.T) {
		p := retry.Policy{Host: new(retry.Host)}
		rec := testutil.Record(&p)
		inAnOutage(t, p.Host, func() {
			_, _ = retry.Hedged(t.Context(), p, &retry.Hedge{After: ms}, running(run{sec, nil}, run{sec, nil}))
		})
		testutil.Equal(t, "copies", rec.Done[0].Hedges, 0)
	})
}
