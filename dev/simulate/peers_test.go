//go:build simulate

package simulate

import (
	"context"
	"time"

	avast "github.com/avast/retry-go/v5"
	cenkalti "github.com/cenkalti/backoff/v7"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/retrykit/retrykit/retry"
)

var budgetRefused = retry.Is(retry.ErrBudgetSpent, avast.ErrThrottled, budget.ErrExceeded)

type contender struct {
	name string
	call retrier
}

const (
	oursPlain    = "retrykit"
	oursBudgeted = "retrykit with its budget"
)

// contenders returns the libraries with their defaults, and with fresh budgets.
func contenders(ctx context.Context) []contender {
	return []contender{
		{oursPlain, under(retry.Policy{})},
		{oursBudgeted, under(retry.Policy{Budget: &retry.Budget{}})},
		{"avast/retry-go", withAvast(avast.Context(ctx))},
		{"avast/retry-go with its budget", withAvast(avast.Context(ctx), avast.WithFixedTokenBucketThrottle(avast.FixedTokenBucketThrottleConfig{}))},
		{"cenkalti/backoff", withCenkalti},
		{"failsafe-go", withFailsafe(retrypolicy.NewBuilder[struct{}]())},
		{"failsafe-go with its budget", withFailsafe(retrypolicy.NewBuilder[struct{}]().WithBudget(budget.New()))},
		{"sethvargo/go-retry", withSethvargo},
	}
}

func withAvast(options ...avast.Option) retrier {
	retrier := avast.New(options...)
	return func(ctx context.Context, attempt func(context.Context) error) error {
		return retrier.Do(func() error { return attempt(ctx) })
	}
}

func withCenkalti(ctx context.Context, attempt func(context.Context) error) error {
	_, err := cenkalti.Retry(ctx, func() (struct{}, error) { return struct{}{}, attempt(ctx) })
	return err
}

func withFailsafe(builder retrypolicy.Builder[struct{}]) retrier {
	executor := failsafe.With(builder.Build())
	return func(ctx context.Context, attempt func(context.Context) error) error {
		return executor.WithContext(ctx).Run(func() error { return attempt(ctx) })
	}
}

// sethvargo/go-retry has no defaults, so it gets ours: 10 attempts, from 100 ms.
func withSethvargo(ctx context.Context, attempt func(context.Context) error) error {
	backoff := sethvargo.WithMaxRetries(9, sethvargo.NewExponential(100*time.Millisecond))
	return sethvargo.Do(ctx, backoff, func(ctx context.Context) error { return sethvargo.RetryableError(attempt(ctx)) })
}
