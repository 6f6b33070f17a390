package retry

import "context"

// Do is [DoValue] that also tells fn its attempt number, from 1, and lets fn
// stop the retries. If fn returns an error and false, that error is final,
// whatever the policy says. With true, the policy decides. With a nil error,
// retryable is ignored.
func Do[T any](ctx context.Context, p Policy,
	fn func(ctx context.Context, attempt int) (v T, retryable bool, err error),
) (v T, err error) {
	var retryable bool
	if (p.plain() || p.unobserved() && p.validate() == nil) && ctx.Err() == nil {
		v, retryable, err = fn(ctx, 1)
		if err == nil {
			p.Budget.credit()
			return v, nil
		}
	}
	err = p.repeat(ctx, stopUnless(retryable, err), func(ctx context.Context, attempt int) (err error) {
		v, retryable, err = fn(ctx, attempt)
		return stopUnless(retryable, err)
	})
	return v, err
}

func stopUnless(retryable bool, err error) error {
	if retryable {
		return err
	}
	return Permanent(err)
}
