package retry_test

import (
	"math"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestRules(t *testing.T) {
	isA, isB := retry.Is(errA), retry.Is(errB)
	steps := retry.Schedule(seconds(1, 2, 3, 4))
	for name, tc := range map[string]struct {
		policy retry.Policy
		errs   []error
		starts []time.Duration
		want   error
	}{
		"a limit counts its own kind": {
			retry.Policy{Backoff: oneSecond, Rules: []retry.Rule{{If: isA, Attempts: 2}}},
			[]error{errA, errB, errB, errA}, seconds(0, 1, 2, 3), retry.ErrMaxAttempts,
		},
		"the first match wins": {
			retry.Policy{Rules: []retry.Rule{{If: isA, Backoff: oneSecond}, {Attempts: 1}}},
			[]error{errA, errA, errB}, seconds(0, 1, 2), retry.ErrMaxAttempts,
		},
		"each backoff counts its own failures": {
			retry.Policy{Backoff: steps, Rules: []retry.Rule{{If: isA, Backoff: retry.Schedule(seconds(10, 20))}}},
			[]error{errB, errA, errB, errA}, seconds(0, 1, 11, 13, 33), nil,
		},
		"a rule without a backoff shares the policy's count": {
			retry.Policy{Backoff: steps, Rules: []retry.Rule{{If: isA}}},
			[]error{errB, errA, errB}, seconds(0, 1, 3, 6), nil,
		},
		"the policy bounds the total": {
			retry.Policy{Attempts: 2, Backoff: oneSecond, Rules: []retry.Rule{{Attempts: 9}}},
			[]error{errA, errA}, seconds(0, 1), retry.ErrMaxAttempts,
		},
		"a rule cannot retry what If refused": {
			retry.Policy{If: isB, Rules: []retry.Rule{{If: isA, Attempts: 9}}},
			[]error{errA}, seconds(0), errA,
		},
		"Progress restarts every rule": {
			retry.Policy{Backoff: oneSecond, Rules: []retry.Rule{{If: isA, Attempts: 2, Backoff: steps}}},
			[]error{errA, retry.Progress(errB), errA}, seconds(0, 1, 2, 3), nil,
		},
	} {
		virtual(t, name, func(t *testing.T) {
			fn := testutil.Fails(tc.errs...)
			testutil.Matches(t, retry.Run(t.Context(), tc.policy, fn.Run), tc.want)
			testutil.Equal(t, "starts", fn.Starts, tc.starts)
		})
	}
}

func TestNext(t *testing.T) {
	const never = -1
	p := retry.Policy{
		If:            retry.Not(retry.Is(errC)),
		Backoff:       retry.Schedule(seconds(1, 2, 3)),
		Rules:         []retry.Rule{{If: retry.Is(errB), Attempts: 3, Backoff: retry.Schedule(seconds(10, 20))}},
		MaxRetryAfter: time.Minute,
		MaxElapsed:    time.Nanosecond,
		Budget:        emptyBudget(),
	}
	rec := testutil.Record(&p)
	for name, tc := range map[string]struct {
		failures int
		err      error
		want     time.Duration
	}{
		"first":                       {1, errA, sec},
		"ninth":                       {9, errA, 3 * sec},
		"tenth, despite MaxElapsed":   {10, errA, never},
		"very many":                   {math.MaxInt, errA, never},
		"zero counts as first":        {0, errA, sec},
		"negative counts as first":    {math.MinInt, errA, sec},
		"Progress counts as first":    {50, wrap(retry.Progress(errA)), sec},
		"a rule's backoff":            {2, errB, 20 * sec},
		"a rule's limit":              {3, errB, never},
		"refused":                     {1, errC, never},
		"nil":                         {1, nil, never},
		"Permanent":                   {1, wrap(retry.Permanent(errA)), never},
		"unknown outcome":             {1, wrap(retry.ErrOutcomeUnknown), never},
		"asks for over MaxRetryAfter": {1, throttled(time.Minute + 1), never},
	} {
		delay, again := p.Next(tc.failures, tc.err)
		testutil.Equal(t, name+": delay", delay, max(tc.want, 0))
		testutil.Equal(t, name+": retry", again, tc.want != never)
	}
	if delay, _ := p.Next(1, throttled(time.Minute)); delay < 60*sec || delay > 66*sec {
		t.Errorf("asked for a minute, got %v", delay)
	}
	testutil.Equal(t, "hook calls and log", len(rec.Retries)+len(rec.Done)+len(rec.Log()), 0)

	p.AttemptTimeout = -1
	_, again := p.Next(1, errA)
	if again {
		t.Error("Next retries under an invalid policy")
	}
}
