package retry_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	marker "github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestWhatExhaustsARequest(t *testing.T) {
	for shape, call := range scripted {
		for name, tc := range map[string]struct {
			policy   retry.Policy
			failures []error
			want     bool
		}{
			"a success after retries":    {retry.Policy{}, []error{errA}, false},
			"a refusal after retries":    {retry.Policy{If: retry.Is(errA)}, []error{errA, errB}, false},
			"one attempt":                {retry.Policy{Attempts: 1}, []error{errA}, false},
			"two attempts":               {retry.Policy{Attempts: 2}, []error{errA, errA}, true},
			"no time for any retry":      {retry.Policy{}, []error{throttled(2 * time.Hour)}, false},
			"no time for a second retry": {retry.Policy{}, []error{errA, throttled(2 * time.Hour)}, true},
			"a cancel after a retry":     {retry.Policy{}, []error{errA, throttled(30 * time.Minute)}, false},
			"the budget":                 {retry.Policy{Budget: emptyBudget()}, []error{errA}, true},
			"MaxRetryAfter":              {retry.Policy{MaxRetryAfter: sec}, []error{throttled(time.Minute)}, true},
		} {
			virtual(t, shape+"/"+name, func(t *testing.T) {
				outer := &marker.Watch{Context: canceledAfter(t, time.Minute)}
				inner := &marker.Watch{Context: outer}
				derived, cancel := context.WithTimeout(inner, time.Hour)
				defer cancel()
				_ = call(derived, tc.policy, testutil.Fails(tc.failures...))
				if inner.Exhausted() != tc.want || outer.Exhausted() != tc.want {
					t.Errorf("the inner watch is exhausted: %v; the outer: %v; want %v", inner.Exhausted(), outer.Exhausted(), tc.want)
				}
			})
		}
	}
}

func TestWhatTheLoopMakesOfTheSignal(t *testing.T) {
	for name, tc := range map[string]struct {
		policy    retry.Policy
		failure   error
		reason    error
		calls     int
		exhausted bool
	}{
		"it gives up":            {retry.Policy{}, errA, retry.ErrAlreadyRetried, 1, true},
		"after the attempts":     {retry.Policy{Attempts: 1}, errA, retry.ErrMaxAttempts, 1, true},
		"before MaxRetryAfter":   {retry.Policy{MaxRetryAfter: sec}, throttled(time.Hour), retry.ErrAlreadyRetried, 1, true},
		"If refuses it":          {retry.Policy{If: retry.Any()}, errA, nil, 1, true},
		"with a veto":            {retry.Policy{}, &marker.Failure{Forbidden: true, Err: errA}, nil, 1, true},
		"Unlimited":              {retry.Policy{Attempts: retry.Unlimited}, errA, nil, 2, false},
		"MaxElapsed":             {retry.Policy{MaxElapsed: time.Hour}, errA, nil, 2, false},
		"MaxElapsed and a count": {retry.Policy{MaxElapsed: time.Hour, Attempts: 5}, errA, retry.ErrAlreadyRetried, 1, true},
	} {
		virtual(t, name, func(t *testing.T) {
			watch, rec := &marker.Watch{Context: t.Context()}, testutil.Record(&tc.policy)
			failure := marker.FailureOf(tc.failure)
			failure.AlreadyRetried = true
			fn := testutil.Fails(failure)
			err := retry.Run(watch, tc.policy, fn.Run)
			testutil.Equal(t, "reason", rec.Done[0].Reason, tc.reason)
			testutil.Equal(t, "calls", fn.Calls(), tc.calls)
			testutil.Equal(t, "exhausted", watch.Exhausted(), tc.exhausted)
			_, again := retry.Policy{}.Next(1, err)
			testutil.Equal(t, "a job queue tries again", again, err != nil)
		})
	}
}

func TestInARaceTheSignalIsNoAnswer(t *testing.T) {
	for _, signalled := range []error{errA, errC} {
		for first, want := range map[error]error{nil: nil, errB: retry.ErrAlreadyRetried} {
			synctest.Test(t, func(t *testing.T) {
				_, err := retry.Hedged(t.Context(), retry.Policy{If: retry.Not(retry.Is(errC))}, &retry.Hedge{After: sec},
					running(run{time.Minute, first}, run{sec, &marker.Failure{AlreadyRetried: true, Err: signalled}}))
				if !errors.Is(err, want) || !errors.Is(err, first) {
					t.Errorf("the first copy ends in %v, and the call in %v", first, err)
				}
			})
		}
	}
}
