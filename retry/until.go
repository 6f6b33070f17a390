package retry

import (
	"context"
)

// Until polls: it is [DoValue] that also tries again while fn's value is not
// done. done sees only values that came with a nil error.
//
// A value that is not done is a failure, [ErrNotDone]. It counts as an attempt
// and waits by the policy's backoff, but it is no fault: it bypasses If, Rules
// and Budget, never matches [ErrAttemptTimeout], and is logged at Debug unless
// the call gives up on it. An ErrNotDone that fn returns is an ordinary error.
//
// Until is for reads, so it polls by POST too: it ignores what adapters note, and passes
// no note on to a loop further out.
func Until[T any](ctx context.Context, p Policy, done func(T) bool,
	fn func(context.Context) (T, error),
) (v T, err error) {
	if done == nil {
		panic("retry: Until: nil function")
	}
	c := call{mayReturnResponse: mayBeResponse[T]()}
	defer c.release()
	for more := c.beginRead(ctx, &p); more; more = c.again() {
		attempt := c.startAttempt()
		v, err = fn(attempt)
		outliveAttempt(attempt, v)
		if err == nil && !done(v) {
			c.last = outcome{verdict: notDone, err: ErrNotDone, reason: c.deadline.Err(c.ctx), repeatsNoWork: true}
			c.last.adapter.BeforeRetry = closerOf(v)
		} else {
			c.classify(&c.last, closing(v, err), nil)
		}
	}
	return v, c.end()
}
