package foreign

import (
	"context"
	"fmt"

	avast "github.com/avast/retry-go/v4"
	"github.com/cenkalti/backoff/v4"

	"github.com/retrykit/retrykit/retry"
)

var (
	try   func() error
	fetch func(context.Context) (int, error)
	ready func() bool
)

func marks(ctx context.Context) error {
	return retry.Run(ctx, retry.Policy{}, func(context.Context) error {
		switch err := try(); {
		case ready():
			return backoff.Permanent(err) // want "backoff.Permanent is another library's mark"
		case err != nil:
			return fmt.Errorf("wrapped: %w", avast.Unrecoverable(err)) // want "avast.Unrecoverable is another"
		default:
			return &backoff.PermanentError{Err: err} // want "backoff.PermanentError is another"
		}
	})
}

func marksBoth(ctx context.Context) error {
	return retry.Run(ctx, retry.Policy{}, func(context.Context) error { return retry.Permanent(backoff.Permanent(try())) })
}

func isInsideItsOwnLoop(ctx context.Context) error {
	return retry.Run(ctx, retry.Policy{}, func(context.Context) error {
		return backoff.Retry(func() error { return backoff.Permanent(try()) })
	})
}

func votes(ctx context.Context) (int, error) {
	return retry.Do(ctx, retry.Policy{}, func(context.Context, int) (int, bool, error) { return 0, false, backoff.Permanent(try()) })
}
