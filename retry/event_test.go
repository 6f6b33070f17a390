package retry_test

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestHooksAndLogSeeEveryAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Name: "load", Backoff: retry.Schedule(seconds(1, 2))}
		rec, fn := testutil.Record(&p), testutil.Fails(errA, retry.Progress(errB))
		fn.Takes = 10 * sec

		testutil.OK(t, retry.Run(t.Context(), p, fn.Run))

		testutil.Equal(t, "OnRetry", rec.Retries, []retry.Event{
			{Name: "load", Attempt: 1, Err: errA, Delay: sec, Elapsed: 10 * sec},
			{Name: "load", Attempt: 2, Err: errB, Delay: sec, Elapsed: 21 * sec},
		})
		testutil.Equal(t, "OnDone", rec.Done, []retry.Event{{Name: "load", Attempt: 3, Elapsed: 32 * sec}})
		testutil.Equal(t, "log", rec.Lines(), []string{
			`level=INFO msg=retrying name=load attempt=1 error=a delay=1s elapsed=10s`,
			`level=INFO msg=retrying name=load attempt=2 error=b delay=1s elapsed=21s`,
			`level=INFO msg=succeeded name=load attempt=3 error=<nil> delay=0s elapsed=32s`,
		})
	})
}

func TestLogLevels(t *testing.T) {
	for name, tc := range map[string]struct {
		errs []error
		want []string
	}{
		"a final error":           {[]error{errA, retry.Permanent(errA)}, []string{"INFO", "INFO"}},
		"giving up":               {[]error{errA, errA}, []string{"INFO", "WARN"}},
		"a cancel during a wait":  {[]error{throttled(time.Hour)}, []string{"INFO", "INFO"}},
		"an inner loop's give-up": {[]error{retry.Permanent(&retry.Error{Last: errA})}, []string{"DEBUG"}},
	} {
		virtual(t, name, func(t *testing.T) {
			p := retry.Policy{Attempts: 2, MaxRetryAfter: time.Hour}
			rec := testutil.Record(&p)
			testutil.Misses(t, retry.Run(canceledAfter(t, time.Minute), p, testutil.Fails(tc.errs...).Run))
			testutil.Equal(t, "levels", rec.Levels(), tc.want)
		})
	}
}

func TestOnRetrysTimeCountsTowardsTheWait(t *testing.T) {
	for hook, want := range map[time.Duration]time.Duration{400 * ms: sec, 3 * sec: 3 * sec} {
		virtual(t, hook.String(), func(t *testing.T) {
			fn := testutil.Fails(errA)
			p := retry.Policy{Backoff: oneSecond, OnRetry: func(context.Context, retry.Event) { time.Sleep(hook) }}
			testutil.OK(t, retry.Run(t.Context(), p, fn.Run))
			testutil.Equal(t, "second start", fn.Starts[1], want)
		})
	}
}

func TestHooksGetTheCallersContextNotTheAttempts(t *testing.T) {
	calls := 0
	hook := func(ctx context.Context, _ retry.Event) {
		calls++
		if ctx != t.Context() {
			t.Errorf("a hook got %v", ctx)
		}
	}
	p := retry.Policy{Backoff: noWait, AttemptTimeout: time.Hour, OnRetry: hook, OnDone: hook}
	testutil.OK(t, retry.Run(t.Context(), p, testutil.Fails(errA).Run))
	testutil.Equal(t, "calls of the hooks", calls, 2)
}

func TestEachObserverWorksAlone(t *testing.T) {
	for name, keep := range map[string]func(all retry.Policy) retry.Policy{
		"Logger":  func(all retry.Policy) retry.Policy { return retry.Policy{Logger: all.Logger} },
		"OnRetry": func(all retry.Policy) retry.Policy { return retry.Policy{OnRetry: all.OnRetry} },
		"OnDone":  func(all retry.Policy) retry.Policy { return retry.Policy{OnDone: all.OnDone} },
	} {
		virtual(t, name, func(t *testing.T) {
			var all retry.Policy
			rec, fn := testutil.Record(&all), testutil.Fails(nil, errA)
			p := keep(all)
			p.Backoff, fn.Takes = noWait, sec
			testutil.OK(t, retry.Run(t.Context(), p, fn.Run))
			testutil.OK(t, retry.Run(t.Context(), p, fn.Run))

			events := append(rec.Retries, rec.Done...)
			testutil.Equal(t, "records", len(events)+len(rec.Lines()), map[string]int{"Logger": 3, "OnRetry": 1, "OnDone": 2}[name])
			if len(events) > 0 {
				testutil.Equal(t, "elapsed", events[0].Elapsed, sec)
			}
		})
	}
}

func TestReasonSaysWhichLoopGaveUp(t *testing.T) {
	inner := retry.Policy{Name: "same", Attempts: 1}
	outer := retry.Policy{Name: "same", If: retry.Not(retry.GaveUp)}
	innerRec, outerRec := testutil.Record(&inner), testutil.Record(&outer)

	_ = retry.Run(t.Context(), outer, func(ctx context.Context) error { return retry.Run(ctx, inner, testutil.Always(errA).Run) })

	testutil.Equal(t, "reasons", []error{innerRec.Done[0].Reason, outerRec.Done[0].Reason}, []error{retry.ErrMaxAttempts, nil})
}

func TestACallThatNeverBeginsIsNotLogged(t *testing.T) {
	p := retry.Policy{Attempts: -1}
	rec := testutil.Record(&p)
	err := retry.Run(t.Context(), p, testutil.Fails().Run)
	testutil.Equal(t, "log", rec.Log(), "")
	testutil.Equal(t, "OnDone", []error{rec.Done[0].Err, rec.Done[0].Reason}, []error{err, nil})
}

func TestALoggerWithNoHandlerIsSilence(t *testing.T) {
	testutil.OK(t, retry.Run(t.Context(), retry.Policy{Logger: new(slog.Logger), Backoff: noWait}, testutil.Fails(errA).Run))
}
