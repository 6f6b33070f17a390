package retry

import (
	"context"

	"github.com/retrykit/retrykit/internal/mark"
)

// Do is [DoValue] that also tells fn its attempt number, from 1, and lets fn
// stop the retries. If fn returns an error and false, that error is final,
// whatever the policy says. With true, the policy decides, even for a plain
// client's POST that may have been applied. With a nil error, retryable is ignored.
func Do[T any](ctx context.Context, p Policy,
	fn func(ctx context.Context, attempt int) (v T, retryable bool, err error),
) (v T, err error) {
	var retryable bool
	if p.startsDirectly() && ctx.Err() == nil {
		v, retryable, err = fn(ctx, 1)
		if err == nil {
			p.Budget.credit()
			return v, nil
		}
	}
	const stopsAt = mark.SideEffects &^ mark.PlainWrite
	err = p.repeat(ctx, stopsAt, voted(v, retryable, err), func(ctx context.Context, attempt int) (err error) {
		v, retryable, err = fn(ctx, attempt)
		return voted(v, retryable, err)
	})
	return v, err
}

func voted[T any](v T, retryable bool, err error) error {
	if retryable {
		return closing(v, err)
	}
	return Permanent(err)
}
