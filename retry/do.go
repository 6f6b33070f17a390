package retry

import "context"

// Do is [DoValue] for a function that wants a say. fn sees its attempt number,
// from 1, and has a veto: retryable == false makes its error final, whatever
// the policy says. With retryable == true the policy decides, and with a nil
// error retryable is ignored.
func Do[T any](ctx context.Context, p Policy,
	fn func(ctx context.Context, attempt int) (v T, retryable bool, err error),
) (T, error) {
	var v T
	err := p.run(ctx, nil, func(ctx context.Context, attempt int) (_ verdict, err error) {
		var retryable bool
		if v, retryable, err = fn(ctx, attempt); !retryable {
			return vetoed, err
		}
		return undecided, err
	})
	return v, err
}
