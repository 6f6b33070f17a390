package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

var (
	errLost  = fmt.Errorf("reply lost: %w", retry.ErrOutcomeUnknown)
	harmless = retry.Idempotent(errLost)
)

func TestIdempotentKeepsMessageAndTreeAndNil(t *testing.T) {
	testutil.Equal(t, "of nil", retry.Idempotent(nil), nil)
	testutil.Equal(t, "message", harmless.Error(), errLost.Error())
	testutil.Matches(t, harmless, errLost, retry.ErrOutcomeUnknown)
}

func TestWhichUnknownOutcomesAreRetried(t *testing.T) {
	for name, tc := range map[string]struct {
		failure error
		retried bool
	}{
		"marked":                    {harmless, true},
		"wrapped":                   {wrap(harmless), true},
		"joined":                    {errors.Join(errA, harmless), true},
		"marked twice":              {retry.Idempotent(wrap(harmless)), true},
		"under After":               {retry.After(0, harmless), true},
		"above a list":              {retry.Idempotent(listError{errLost}), true},
		"marked again after a loop": {retry.Idempotent(usedUp(retry.Permanent(harmless))), true},
		"not marked":                {errLost, false},
		"beside the mark":           {errors.Join(harmless, errLost), false},
		"Permanent above":           {retry.Permanent(harmless), false},
		"Permanent beneath":         {retry.Idempotent(retry.Permanent(errLost)), false},
		"used up":                   {usedUp(retry.Permanent(harmless)), false},
		"no unknown outcome":        {retry.Idempotent(errA), false},
	} {
		p := retry.Policy{If: retry.Any(), Backoff: noWait}
		err := retry.Run(t.Context(), p, testutil.Fails(tc.failure).Run)
		_, again := p.Next(1, tc.failure)
		if (err == nil) != tc.retried || again != tc.retried {
			t.Errorf("%s: Run gives %v, and Next says %v", name, err, again)
		}
	}
	testutil.Equal(t, "another error", retry.Run(t.Context(), retry.Policy{If: retry.Any()}, testutil.Fails(retry.Idempotent(errA)).Run), errA)
}

func TestIdempotentIsUsedUpByTheNearestLoopAndObeysItsLimits(t *testing.T) {
	for want, inner := range map[int]retry.Policy{
		3: {Attempts: 3},
		2: {Rules: []retry.Rule{{If: retry.Is(errLost), Attempts: 2}}},
		1: {Budget: emptyBudget()},
	} {
		for _, failure := range []error{harmless, wrap(harmless)} {
			fn := testutil.Always(failure)
			inner.Backoff = noWait
			err := retry.Run(t.Context(), retry.Policy{}, func(ctx context.Context) error { return retry.Run(ctx, inner, fn.Run) })
			testutil.Matches(t, err, errLost)
			testutil.Equal(t, "calls", fn.Calls(), want)
		}
	}
}

// scripted runs each shape of call on a script.
var scripted = map[string]func(context.Context, retry.Policy, *testutil.Script) error{
	"Run": func(ctx context.Context, p retry.Policy, s *testutil.Script) error { return retry.Run(ctx, p, s.Run) },
	"Until": func(ctx context.Context, p retry.Policy, s *testutil.Script) error {
		_, err := retry.Until(ctx, p, func(int) bool { return true }, s.Value)
		return err
	},
	"Hedged": func(ctx context.Context, p retry.Policy, s *testutil.Script) error {
		_, err := retry.Hedged(ctx, p, nil, func(ctx context.Context, _ int) (int, error) { return s.Value(ctx) })
		return err
	},
	"Batch": func(ctx context.Context, p retry.Policy, s *testutil.Script) error {
		got, _ := retry.Batch(ctx, p, upTo(1), func(ctx context.Context, _ []int) (results, error) { return results{{Err: s.Run(ctx)}}, nil })
		return got[0].Err
	},
	"Stream": func(ctx context.Context, p retry.Policy, s *testutil.Script) (last error) {
		for _, err := range retry.Stream(ctx, p, 0, func(ctx context.Context, _ int, _ feed) error { return s.Run(ctx) }) {
			last = err
		}
		return last
	},
	"NewReader": func(ctx context.Context, p retry.Policy, s *testutil.Script) error {
		r, err := retry.NewReader(ctx, p, func(ctx context.Context, _ int64) (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader("")), s.Run(ctx)
		})
		if err == nil {
			_, err = io.ReadAll(r)
		}
		return err
	},
}

func TestDoubtIsNeverLost(t *testing.T) {
	for shape, call := range scripted {
		for name, tc := range map[string]struct {
			then    []error
			want    error
			gaveUp  bool
			credits int
		}{
			"a success":     {nil, nil, false, 1},
			"a refusal":     {[]error{errC}, errC, false, 0},
			"attempts used": {[]error{errA, errB}, errB, true, 0},
			"a cancel":      {[]error{throttled(time.Hour)}, errCause, true, 0},
		} {
			virtual(t, shape+"/"+name, func(t *testing.T) {
				budget := &retry.Budget{Burst: 5, Ratio: 1, PerSecond: -1}
				p := retry.Policy{Attempts: 3, If: retry.Not(retry.Is(errC)), Budget: budget, MaxRetryAfter: time.Hour}
				rec := testutil.Record(&p)

				err := call(canceledAfter(t, time.Minute), p, testutil.Fails(append([]error{harmless}, tc.then...)...))

				testutil.Matches(t, err, tc.want)
				_, isGiveUp := err.(*retry.Error)
				doubted := tc.want != nil
				testutil.Judges(t, "unknown", retry.Is(retry.ErrOutcomeUnknown), err, doubted)
				testutil.Judges(t, "unknown, in OnDone,", retry.Is(retry.ErrOutcomeUnknown), rec.Done[0].Err, doubted)
				if strings.Contains(fmt.Sprint(err), "outcome unknown") != doubted || isGiveUp != tc.gaveUp {
					t.Errorf("got the %T %q", err, fmt.Sprint(err))
				}
				testutil.Equal(t, "budget left", drain(budget), 5-len(rec.Retries)+tc.credits)
			})
		}
	}
}

func TestEitherCopysDoubtCounts(t *testing.T) {
	for name, tc := range map[string]struct {
		doubtAt time.Duration // of the first copy, which heeds no context
		extra   error
	}{
		"before a refusal": {2 * sec, errC},
		"after a refusal":  {time.Minute, errC},
		"before a failure": {2 * sec, errA},
		"before a success": {2 * sec, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, err := retry.Hedged(t.Context(), retry.Policy{Attempts: 1, If: retry.Is(errA)}, &retry.Hedge{After: sec}, func(_ context.Context, n int) (int, error) {
				time.Sleep([]time.Duration{tc.doubtAt, 5 * sec}[n-1])
				return n, []error{harmless, tc.extra}[n-1]
			})
			testutil.Matches(t, err, tc.extra)
			testutil.Equal(t, name, errors.Is(err, retry.ErrOutcomeUnknown), tc.extra != nil)
		})
	}
}

func TestInABatchTheDoubtIsEachItemsOwn(t *testing.T) {
	service := &bulk{answer: func(round, item int) error {
		return [][]error{{harmless, harmless, errA}, {nil, errC, errC}}[round-1][item-1]
	}}
	got, _ := retry.Batch(t.Context(), retry.Policy{If: retry.Is(errA), Backoff: noWait}, upTo(3), service.put)
	testutil.Equal(t, "the first and the third", []error{got[0].Err, got[2].Err}, []error{nil, errC})
	testutil.Matches(t, got[1].Err, errC, retry.ErrOutcomeUnknown)
}
