package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// A fragileError has methods that panic on a nil pointer.
type fragileError struct{ inner error }

func (e *fragileError) Error() string { return e.inner.Error() }
func (e *fragileError) Unwrap() error { return e.inner }

// shapes runs fn in each shape of call, and returns the call's error.
var shapes = map[string]func(context.Context, retry.Policy, func(context.Context) error) error{
	"Run": retry.Run,
	"Do": func(ctx context.Context, p retry.Policy, fn func(context.Context) error) error {
		_, err := retry.Do(ctx, p, func(ctx context.Context, _ int) (int, bool, error) { return 0, true, fn(ctx) })
		return err
	},
	"Until": func(ctx context.Context, p retry.Policy, fn func(context.Context) error) error {
		_, err := retry.Until(ctx, p, func(int) bool { return true }, func(ctx context.Context) (int, error) { return 0, fn(ctx) })
		return err
	},
	"Hedged": func(ctx context.Context, p retry.Policy, fn func(context.Context) error) error {
		_, err := retry.Hedged(ctx, p, &retry.Hedge{After: time.Hour}, func(ctx context.Context, _ int) (int, error) { return 0, fn(ctx) })
		return err
	},
	"Stream": func(ctx context.Context, p retry.Policy, fn func(context.Context) error) error {
		for _, err := range retry.Stream(ctx, p, 0, func(ctx context.Context, _ int, _ feed) error { return fn(ctx) }) {
			return err
		}
		return nil
	},
	"NewReader": func(ctx context.Context, p retry.Policy, fn func(context.Context) error) error {
		r, err := retry.NewReader(ctx, p, func(ctx context.Context, _ int64) (io.ReadCloser, error) {
			if err := fn(ctx); err != nil {
				return nil, err
			}
			return http.NoBody, nil
		})
		if err != nil {
			return err
		}
		return r.Close()
	},
	"Batch": func(ctx context.Context, p retry.Policy, fn func(context.Context) error) error {
		_, err := retry.Batch(ctx, p, []int{1}, func(ctx context.Context, _ []int) ([]retry.Result[int], error) {
			return []retry.Result[int]{{Err: fn(ctx)}}, nil
		})
		return err
	},
}

func TestANilPointerIsFinal(t *testing.T) {
	var none *fragileError
	for name, call := range shapes {
		virtual(t, name, func(t *testing.T) {
			p := retry.Policy{AttemptTimeout: sec, If: retry.Transient}
			rec := testutil.Record(&p)
			fn := testutil.Always(none)

			err := call(t.Context(), p, fn.Run)

			testutil.Equal(t, "calls", fn.Calls(), 1)
			testutil.Contains(t, "log", rec.Log(), "fragileError")
			if name != "Batch" && err != error(none) {
				t.Errorf("got %#v", err)
			}
		})
	}
}

func TestTheLongestWaitThatIsObeyedByDefault(t *testing.T) {
	const day = 24 * time.Hour
	for name, tc := range map[string]struct {
		policy   retry.Policy
		deadline time.Duration
		asked    time.Duration
		obeyed   bool
	}{
		"a minute":           {asked: time.Minute, obeyed: true},
		"a day":              {asked: day},
		"with a deadline":    {asked: day, deadline: 2 * day, obeyed: true},
		"with MaxElapsed":    {policy: retry.Policy{MaxElapsed: 2 * day}, asked: day, obeyed: true},
		"with no limit":      {policy: retry.Policy{Attempts: retry.Unlimited}, asked: day, obeyed: true},
		"with MaxRetryAfter": {policy: retry.Policy{MaxRetryAfter: day}, asked: day, obeyed: true},
	} {
		for shape, call := range shapes {
			virtual(t, name+"/"+shape, func(t *testing.T) {
				ctx := t.Context()
				if tc.deadline > 0 {
					ctx = within(t, tc.deadline)
				}
				err := call(ctx, tc.policy, testutil.Fails(throttled(tc.asked)).Run)
				if tc.obeyed {
					testutil.OK(t, err)
					return
				}
				testutil.Matches(t, err, retry.ErrMaxRetryAfter)
				testutil.Says(t, err, "Policy.MaxRetryAfter")
			})
		}
	}
	if wait, again := (retry.Policy{}).Next(1, throttled(day)); wait < day || !again {
		t.Errorf("Next gives %v, %v", wait, again)
	}
}

func TestMaxElapsedIsUsedToItsEnd(t *testing.T) {
	virtual(t, "a dependency that is up at 45 s", func(t *testing.T) {
		p := retry.Policy{MaxElapsed: time.Minute, Backoff: retry.Exponential{Base: sec, Max: time.Minute}}
		for range 1000 {
			start := time.Now()
			testutil.OK(t, retry.Run(t.Context(), p, func(context.Context) error {
				if time.Since(start) < 45*sec {
					return errA
				}
				return nil
			}))
		}
	})
	for name, call := range shapes {
		virtual(t, name, func(t *testing.T) {
			fn := testutil.Always(errA)
			err := call(t.Context(), retry.Policy{MaxElapsed: 10 * sec, Backoff: retry.Constant(7 * sec)}, fn.Run)
			testutil.Matches(t, err, retry.ErrMaxElapsed)
			testutil.Equal(t, "starts", fn.Starts, seconds(0, 7, 10))
		})
	}
}

func TestAZeroAttemptsIsNeverBelowARules(t *testing.T) {
	fn := testutil.Always(errA)
	err := retry.Run(t.Context(), retry.Policy{Backoff: noWait, Rules: []retry.Rule{{If: retry.Is(errA), Attempts: 15}}}, fn.Run)
	testutil.Matches(t, err, retry.ErrMaxAttempts)
	testutil.Equal(t, "calls", fn.Calls(), 15)
}

type countedBody struct {
	io.Reader
	open *int
}

func (b countedBody) Close() error { *b.open--; return nil }

func failingRun[T any](value func() T) func(context.Context, int) (T, error) {
	return func(context.Context, int) (T, error) { return value(), errA }
}

func TestARetryClosesTheResponseThatItDrops(t *testing.T) {
	open := 0
	respond := func() *http.Response {
		open++
		return &http.Response{Body: countedBody{strings.NewReader("busy"), &open}}
	}
	p := retry.Policy{Backoff: noWait}
	for name, call := range map[string]func() (*http.Response, error){
		"DoValue": func() (*http.Response, error) {
			return retry.DoValue(t.Context(), p, func(context.Context) (*http.Response, error) { return respond(), errA })
		},
		"Do": func() (*http.Response, error) {
			return retry.Do(t.Context(), p, func(context.Context, int) (*http.Response, bool, error) { return respond(), true, errA })
		},
		"Until": func() (*http.Response, error) {
			return retry.Until(t.Context(), p, func(*http.Response) bool { return false }, func(context.Context) (*http.Response, error) { return respond(), nil })
		},
		"Hedged": func() (*http.Response, error) {
			return retry.Hedged(t.Context(), p, nil, failingRun(respond))
		},
	} {
		resp, err := call()
		testutil.Matches(t, err, retry.ErrMaxAttempts)
		testutil.Equal(t, name+": open bodies", open, 1)
		testutil.OK(t, resp.Body.Close())
	}
}

func TestTheLogHasOnlyAURLsSchemeAndHost(t *testing.T) {
	const address = "https://ann:SECRET@api.example:8443/hooks/SECRET?token=SECRET#SECRET"
	failure := &url.Error{Op: "Get", URL: address, Err: io.EOF}
	for name, tc := range map[string]struct {
		err  error
		says string
	}{
		"as it is":      {failure, `https://api.example:8443\": EOF`},
		"wrapped":       {errors.Join(errA, wrap(failure)), "https://api.example:8443"},
		"flattened":     {fmt.Errorf("fetching %s: %v", address, failure.Error()), "fetching ..."}, // the query may go on past the space,
		"relative":      {&url.Error{Op: "Get", URL: "/hooks/SECRET", Err: io.EOF}, "EOF"},
		"invalid":       {&url.Error{Op: "parse", URL: "https://a b/ SECRET", Err: io.EOF}, "invalid URL"},
		"with a space":  {&url.Error{Op: "Get", URL: "https://api.example/?q=a SECRET", Err: io.EOF}, "https://api.example"},
		"of a database": {errors.New("dial postgres://ann:SECRET@db:5432/SECRET failed"), "postgres://db:5432 failed"},
	} {
		for shape, call := range shapes {
			p := retry.Policy{Attempts: 3, Backoff: noWait}
			rec := testutil.Record(&p)
			err := call(t.Context(), p, testutil.Fails(tc.err, tc.err, errB).Run)
			testutil.Matches(t, err, errB)
			testutil.Contains(t, name+" in "+shape, rec.Log(), tc.says)
			if strings.Contains(rec.Log(), "SECRET") {
				t.Errorf("%s in %s: %s", name, shape, rec.Log())
			}
		}
	}
}

func TestANilPointerWithNoMethodButErrorIsFinalToo(t *testing.T) {
	var none *codeError
	for _, limit := range []time.Duration{0, sec} {
		virtual(t, limit.String(), func(t *testing.T) {
			fn := testutil.Always(none)
			fn.Takes = time.Minute
			err := retry.Run(t.Context(), retry.Policy{AttemptTimeout: limit}, fn.Run)
			testutil.Equal(t, "error", fmt.Sprintf("%T", err), fmt.Sprintf("%T", none))
			testutil.Equal(t, "calls", fn.Calls(), 1)
		})
	}
}

func TestNoAttemptFollowsAContextThatEndedDuringAMatcher(t *testing.T) {
	for _, inARule := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		cancelling := func(error) bool { cancel(); return true }
		p := retry.Policy{Backoff: noWait, If: cancelling}
		if inARule {
			p = retry.Policy{Backoff: noWait, Rules: []retry.Rule{{If: cancelling}}}
		}
		testutil.Matches(t, retry.Run(ctx, p, testutil.Fails(errA).Run), context.Canceled)
	}
}

func TestTheSpreadOfAWaitStaysWithinMaxElapsed(t *testing.T) {
	virtual(t, "a wait of all the time", func(t *testing.T) {
		fn := testutil.Fails(throttled(time.Minute))
		testutil.OK(t, retry.Run(t.Context(), retry.Policy{MaxElapsed: time.Minute}, fn.Run))
		testutil.Equal(t, "starts", fn.Starts, seconds(0, 60))
	})
}

// causeless is a real failure, whose cause is a nil pointer.
type causeless struct{ cause *fragileError }

func (causeless) Error() string   { return "failed" }
func (e causeless) Unwrap() error { return e.cause }

func TestANilPointerIsFinalOnlyIfNothingElseHasFailed(t *testing.T) {
	var none *fragileError
	for name, call := range shapes {
		virtual(t, name, func(t *testing.T) {
			for i, tc := range []struct {
				failure error
				calls   int
			}{
				{causeless{}, 3}, {wrap(causeless{}), 3}, {errors.Join(errA, none), 3},
				{wrap(none), 1}, {errors.Join(none), 1}, {retry.Progress(none), 1},
			} {
				fn := testutil.Always(tc.failure)
				_ = call(t.Context(), retry.Policy{Attempts: 3, If: retry.Not(retry.Any(retry.Transient, retry.Is(errB)))}, fn.Run)
				testutil.Equal(t, fmt.Sprint("calls in case ", i), fn.Calls(), tc.calls)
			}
		})
	}
}
