package retry_test

import (
	"math"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestAnInvalidPolicyNamesFieldAndValueAndNeverCallsFn(t *testing.T) {
	for want, p := range map[string]retry.Policy{
		"retry load: invalid policy: Attempts is -1": {Name: "load", Attempts: -1},

		"AttemptTimeout is -1s":            {AttemptTimeout: -sec},
		"MaxElapsed is -1s":                {MaxElapsed: -sec},
		"MaxRetryAfter is -1s":             {MaxRetryAfter: -sec},
		"Backoff is -1s":                   {Backoff: retry.Constant(-sec)},
		"Backoff is -2s":                   {Backoff: new(retry.Constant(-2 * sec))},
		"Backoff[1] is -1s":                {Backoff: retry.Schedule{sec, -sec}},
		"Backoff is an empty Schedule":     {Backoff: retry.Schedule{}},
		"an empty Schedule":                {Backoff: new(retry.Schedule)},
		"Backoff is a nil BackoffFunc":     {Backoff: retry.BackoffFunc(nil)},
		"a nil BackoffFunc":                {Backoff: new(retry.BackoffFunc)},
		"is a nil *retry.Exponential":      {Backoff: (*retry.Exponential)(nil)},
		"Backoff.Base is -1s":              {Backoff: retry.Exponential{Base: -sec}},
		"Backoff.Max is -1s":               {Backoff: &retry.Exponential{Max: -sec}},
		"Backoff.Factor is 0.5":            {Backoff: retry.Exponential{Factor: 0.5}},
		"Backoff.Factor is -2":             {Backoff: retry.Exponential{Factor: -2}},
		"Backoff.Factor is NaN":            {Backoff: retry.Exponential{Factor: math.NaN()}},
		"Backoff.Factor is +Inf":           {Backoff: retry.Exponential{Factor: math.Inf(1)}},
		"Backoff.Jitter is 3":              {Backoff: retry.Exponential{Jitter: 3}},
		"Backoff.Jitter is -1":             {Backoff: retry.Exponential{Jitter: -1}},
		"Rules[1].Attempts is -3":          {Rules: []retry.Rule{{}, {Attempts: -3}}},
		"Rules[0].Backoff.Base is -1s":     {Rules: []retry.Rule{{Backoff: retry.Exponential{Base: -sec}}}},
		"Budget.Ratio is NaN":              {Budget: &retry.Budget{Ratio: math.NaN()}},
		"Budget.PerSecond is -Inf":         {Budget: &retry.Budget{PerSecond: math.Inf(-1)}},
		"Budget.Burst is -1, want 0 or mo": {Budget: &retry.Budget{Burst: -1}},
	} {
		t.Run(want, func(t *testing.T) {
			fn := testutil.Fails()
			testutil.Matches(t, retry.Run(t.Context(), p, fn.Run), retry.ErrInvalidPolicy)

			rec := testutil.Record(&p)
			err := retry.Run(t.Context(), p, fn.Run)

			testutil.Matches(t, err, retry.ErrInvalidPolicy)
			if !strings.Contains(err.Error(), want) {
				t.Errorf("got %q", err)
			}
			testutil.Equal(t, "Validate", p.Validate().Error(), err.Error())
			testutil.Judges(t, "GaveUp", retry.GaveUp, err, false)
			testutil.Equal(t, "calls", fn.Calls(), 0)
			testutil.Equal(t, "OnDone's attempt", rec.Done[0].Attempt, 0)
		})
	}
}

func TestValidPolicies(t *testing.T) {
	for _, p := range []retry.Policy{
		{},
		{Attempts: retry.Unlimited, Backoff: noWait, MaxElapsed: math.MaxInt64},
		{Backoff: retry.Exponential{Base: sec, Max: ms, Factor: 1, Jitter: retry.NoJitter}},
		{Backoff: &retry.Schedule{0}, Rules: []retry.Rule{{}}},
		{Budget: &retry.Budget{Ratio: -1, PerSecond: -1}},
	} {
		testutil.OK(t, p.Validate())
	}
}
