package retry

import "context"

// DoValue calls fn until it succeeds or p says to stop, and returns the last
// attempt's value, with an error too.
//
// The error is fn's own if it is not to be retried, and an [*Error] if the call
// gave up on it. If p is invalid or ctx has already ended, fn is not called and
// the error says so. fn runs on the caller's goroutine; a panic in it passes
// through and is not retried.
func DoValue[T any](ctx context.Context, p Policy, fn func(context.Context) (T, error)) (T, error) {
	var v T
	err := p.run(ctx, func(ctx context.Context, _ int) (_ verdict, err error) {
		v, err = fn(ctx)
		return undecided, err
	})
	return v, err
}

// Run is [DoValue] for a function that has no result.
func Run(ctx context.Context, p Policy, fn func(context.Context) error) error {
	return p.run(ctx, func(ctx context.Context, _ int) (verdict, error) {
		return undecided, fn(ctx)
	})
}
