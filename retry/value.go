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
	var failed error
	// Most calls succeed at once. Where all that the loop would do first is to
	// call fn, a direct call takes half the time.
	if p.quiet() && p.flaw() == nil && ctx.Err() == nil {
		first, err := fn(ctx)
		if err == nil {
			p.Budget.earn()
			return first, nil
		}
		v, failed = first, err
	}
	err := p.run(ctx, failed, func(ctx context.Context, _ int) (_ verdict, err error) {
		v, err = fn(ctx)
		return undecided, err
	})
	return v, err
}

// Run is [DoValue] for a function that has no result.
func Run(ctx context.Context, p Policy, fn func(context.Context) error) error {
	_, err := DoValue(ctx, p, func(ctx context.Context) (struct{}, error) { return struct{}{}, fn(ctx) })
	return err
}
