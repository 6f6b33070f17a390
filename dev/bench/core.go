package main

import (
	"context"
	"errors"
	"io/fs"
	"time"

	avast "github.com/avast/retry-go/v5"
	cenkalti "github.com/cenkalti/backoff/v7"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/retrykit/retrykit/retry"
)

const attempts = 5

var errFlaky = errors.New("flaky")

func coreContests(ctx context.Context) []contest {
	plain := retry.Policy{Attempts: attempts, Backoff: retry.Constant(0)}
	usual := retry.Policy{Attempts: attempts, Backoff: retry.Exponential{Base: 50 * time.Millisecond, Max: time.Second}}
	matching, budgeted, ruled := plain, usual, usual
	ruled.Rules = []retry.Rule{{Attempts: 2}}
	limited := usual
	limited.MaxElapsed = time.Minute // which keeps the first attempt from being made directly
	matching.If = retry.Any(retry.As[*fs.PathError](), retry.Is(errFlaky))
	budgeted.Budget = new(retry.Budget)
	hosted := usual
	hosted.Host = new(retry.Host)
	withRetrykit(ctx, 1, hosted)() // so that it has had a failure
	withoutHost := []entry{{"with no Host", withRetrykit(ctx, 0, usual)}}

	peers := func(failures int) []entry {
		return []entry{
			withSethvargo(ctx, failures), withAvast(ctx, failures), withCenkalti(ctx, failures), withFailsafe(ctx, failures, nil),
		}
	}
	withBudgets := []entry{
		withAvast(ctx, 0, avast.WithFixedTokenBucketThrottle(avast.FixedTokenBucketThrottleConfig{})),
		withFailsafe(ctx, 0, budget.New()),
	}
	clockless := withAvast(ctx, 3, avast.WithTimer(noTimer{}))
	return []contest{
		{title: "first try, DoValue", ours: withRetrykit(ctx, 0, usual), peers: peers(0), floor: byHand(ctx, 0), bar: 5},
		{title: "first try, with a rule", ours: withRetrykit(ctx, 0, ruled), peers: peers(0)},
		{title: "first try, with MaxElapsed", ours: withRetrykit(ctx, 0, limited), peers: peers(0)},
		{title: "first try, Run", ours: withRun(ctx, usual), peers: peers(0), bar: 5},
		{title: "first try, Do", ours: withDo(ctx, usual), peers: peers(0), bar: 5},
		{title: "3 failures, then success", ours: withRetrykit(ctx, 3, plain), peers: peers(3), floor: byHand(ctx, 3), bar: 0.35},
		{title: "3 failures, with Any(As, Is) as If", ours: withRetrykit(ctx, 3, matching), peers: peers(3)},
		{title: "3 failures, with avast's timer replaced", ours: withRetrykit(ctx, 3, plain), peers: []entry{clockless}},
		{title: "first try with a Host", ours: withRetrykit(ctx, 0, hosted), peers: withoutHost, bar: 1.15},
		{title: "first try with a Host, from all cores", ours: withRetrykit(ctx, 0, hosted), peers: withoutHost, bar: 1.15, parallel: true},
		{title: "first try with a budget", ours: withRetrykit(ctx, 0, budgeted), peers: withBudgets},
		{title: "first try with a budget, from all cores", ours: withRetrykit(ctx, 0, budgeted), peers: withBudgets, parallel: true},
	}
}

// work is the function that every library retries.
type work struct {
	failures, calls int
	err             error
}

//go:noinline
func (w *work) do() (int, error) {
	if w.failures == 0 { // keeps no state, so that all cores can share it
		return 1, nil
	}
	if w.calls++; w.calls <= w.failures {
		return 0, w.err
	}
	calls := w.calls
	w.calls = 0
	return calls, nil
}

// check panics unless a library returned the value of the attempt that succeeded.
func (w *work) check(calls int, err error) {
	if err != nil || calls != w.failures+1 {
		panic("wrong result")
	}
}

func withRetrykit(ctx context.Context, failures int, p retry.Policy) func() {
	w := &work{failures: failures, err: errFlaky}
	fn := func(context.Context) (int, error) { return w.do() }
	return func() { w.check(retry.DoValue(ctx, p, fn)) }
}

func withRun(ctx context.Context, p retry.Policy) func() {
	w := new(work)
	fn := func(context.Context) error { _, err := w.do(); return err }
	return func() { w.check(1, retry.Run(ctx, p, fn)) }
}

func withDo(ctx context.Context, p retry.Policy) func() {
	w := new(work)
	fn := func(context.Context, int) (int, bool, error) { v, err := w.do(); return v, true, err }
	return func() { w.check(retry.Do(ctx, p, fn)) }
}

func withSethvargo(ctx context.Context, failures int) entry {
	w := &work{failures: failures, err: sethvargo.RetryableError(errFlaky)}
	fn := func(context.Context) (int, error) { return w.do() }
	noWait := func(attempt uint64) (time.Duration, bool) { return 0, attempt >= attempts-1 }
	return entry{"sethvargo/go-retry", func() { w.check(sethvargo.DoValue(ctx, noWait, fn)) }}
}

func withAvast(ctx context.Context, failures int, extra ...avast.Option) entry {
	w := &work{failures: failures, err: errFlaky}
	fn := w.do
	retrier := avast.NewWithData[int](append(extra,
		avast.Context(ctx), avast.Attempts(attempts), avast.Delay(0), avast.DelayType(avast.FixedDelay), avast.LastErrorOnly(true))...)
	return entry{"avast/retry-go", func() { w.check(retrier.Do(fn)) }}
}

// noTimer stands in for avast's clock, and ends every wait at once.
type noTimer struct{}

var closed = make(chan time.Time)

func init() { close(closed) }

func (noTimer) After(time.Duration) <-chan time.Time { return closed }

func withCenkalti(ctx context.Context, failures int) entry {
	w := &work{failures: failures, err: errFlaky}
	fn := w.do
	options := []cenkalti.RetryOption{
		cenkalti.WithBackOff(&cenkalti.ZeroBackOff{}), cenkalti.WithMaxTries(attempts), cenkalti.WithMaxElapsedTime(0),
	}
	return entry{"cenkalti/backoff", func() { w.check(cenkalti.Retry(ctx, fn, options...)) }}
}

func withFailsafe(ctx context.Context, failures int, b budget.Budget) entry {
	w := &work{failures: failures, err: errFlaky}
	fn := w.do
	builder := retrypolicy.NewBuilder[int]().WithMaxAttempts(attempts)
	if b != nil {
		builder = builder.WithBudget(b)
	}
	executor := failsafe.With(builder.Build()).WithContext(ctx)
	return entry{"failsafe-go", func() { w.check(executor.Get(fn)) }}
}

func byHand(ctx context.Context, failures int) entry {
	w := &work{failures: failures, err: errFlaky}
	fn := func(context.Context) (int, error) { return w.do() }
	return entry{"hand-written loop", func() { w.check(handLoop(ctx, 0, fn)) }}
}

// handLoop is the least that a loop with a limit, a wait and a context can be.
func handLoop(ctx context.Context, wait time.Duration, fn func(context.Context) (int, error)) (int, error) {
	for attempt := 1; ; attempt++ {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		v, err := fn(ctx)
		if err == nil || attempt == attempts {
			return v, err
		}
		if wait > 0 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
	}
}
