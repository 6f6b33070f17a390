package recipes

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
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

func limited[T any](ctx context.Context, p retry.Policy, limiter *rate.Limiter, fn func(context.Context) (T, error)) (T, error) {
	return retry.DoValue(ctx, p, func(ctx context.Context) (v T, err error) {
		if err := limiter.Wait(ctx); err != nil {
			return v, retry.Permanent(err)
		}
		return fn(ctx)
	})
}

func TestRetriesCountAgainstTheRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := testutil.Fails(errDown, errDown)
		_, err := limited(t.Context(), retry.Policy{Backoff: retry.Constant(0)}, rate.NewLimiter(1, 1), fn.Value)
		testutil.OK(t, err)
		testutil.Equal(t, "starts", fn.Starts, []time.Duration{0, time.Second, 2 * time.Second})
	})
}

func TestNeitherNeighbourRepeatsAnUnknownOutcome(t *testing.T) {
	fn := testutil.Always(retry.ErrOutcomeUnknown)
	_, breakerErr := throughBreaker(t.Context(), gobreaker.NewCircuitBreaker[int](gobreaker.Settings{}), fn.Value)
	_, limiterErr := limited(t.Context(), retry.Policy{}, rate.NewLimiter(rate.Inf, 1), fn.Value)
	testutil.Equal(t, "errors", []error{breakerErr, limiterErr}, []error{retry.ErrOutcomeUnknown, retry.ErrOutcomeUnknown})
	testutil.Equal(t, "calls", fn.Calls(), 2)
}
