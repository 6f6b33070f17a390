package recipes

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func throughBreaker[T any](ctx context.Context, breaker *gobreaker.CircuitBreaker[T], fn func(context.Context) (T, error)) (T, error) {
	policy := retry.Policy{If: retry.Not(retry.Is(gobreaker.ErrOpenState, gobreaker.ErrTooManyRequests))}
	return retry.DoValue(ctx, policy, func(ctx context.Context) (T, error) {
		return breaker.Execute(func() (T, error) { return fn(ctx) })
	})
}

func TestAnOpenBreakerEndsTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := testutil.Always(errDown)
		_, err := throughBreaker(t.Context(), gobreaker.NewCircuitBreaker[int](gobreaker.Settings{}), fn.Value)
		testutil.Equal(t, "error", err, gobreaker.ErrOpenState)
		testutil.Equal(t, "calls before it opened", fn.Calls(), 6)
	})
}

func TestNoCallFailsUnderAQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		quota := rate.NewLimiter(5, 2) // the server's
		server := roundTripper(func(*http.Request) (*http.Response, error) {
			if !quota.Allow() {
				t.Error("a call was refused")
			}
			return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
		})

		policy := retry.Policy{Limiter: rate.NewLimiter(5, 1), AttemptTimeout: 5 * time.Second}

		client := &http.Client{Transport: &retryhttp.Transport{Base: server, Policy: policy}}
		var calls sync.WaitGroup
		for range 50 {
			calls.Go(func() {
				for range 20 {
					resp, err := client.Get("http://quota.invalid")
					if err == nil {
						err = resp.Body.Close()
					}
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		calls.Wait()
	})
}

func TestABreakerDoesNotHideAnUnknownOutcome(t *testing.T) {
	fn := testutil.Always(retry.ErrOutcomeUnknown)
	_, err := throughBreaker(t.Context(), gobreaker.NewCircuitBreaker[int](gobreaker.Settings{}), fn.Value)
	testutil.Equal(t, "error", err, retry.ErrOutcomeUnknown)
	testutil.Equal(t, "calls", fn.Calls(), 1)
}
