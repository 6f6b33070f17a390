package retry

import (
	"context"

	"github.com/retrykit/retrykit/internal/mark"
)

// DoValue calls fn until it succeeds or p says to stop. It returns the last
// attempt's value, even together with an error. If that value is an *http.Response,
// a retry closes the body of the one that it drops.
//
// An error that is not retried comes back as fn returned it. If the call gives
// up on an error, it returns an [*Error]. If p is invalid or ctx has already
// ended, fn is not called and the error says so. fn runs on the caller's
// goroutine; a panic in it passes through and is not retried.
func DoValue[T any](ctx context.Context, p Policy, fn func(context.Context) (T, error)) (v T, err error) {
	if p.startsDirectly() && ctx.Err() == nil {
		v, err = fn(ctx)
		if err == nil {
			p.Budget.credit()
			return v, nil
		}
	}
	return repeatValue(ctx, &p, fn, v, err)
}

// repeatValue is the rest of DoValue, which is faster without it. v and err are of
// the first attempt, if that has been made.
func repeatValue[T any](ctx context.Context, p *Policy, fn func(context.Context) (T, error),
	v T, err error,
) (T, error) {
	mayClose := mayBeResponse[T]()
	if mayClose {
		err = closing(v, err)
	}
	err = p.repeat(ctx, p.sideEffects(), err, func(ctx context.Context, _ int) (err error) {
		v, err = fn(ctx)
		if mayClose {
			return closing(v, err)
		}
		return err
	})
	return v, err
}

// Run is [DoValue] for a function that has no result.
func Run(ctx context.Context, p Policy, fn func(context.Context) error) (err error) {
	if p.startsDirectly() && ctx.Err() == nil {
		err = fn(ctx)
		if err == nil {
			p.Budget.credit()
			return nil
		}
	}
	return p.repeat(ctx, p.sideEffects(), err, func(ctx context.Context, _ int) error { return fn(ctx) })
}

// repeat makes a call of DoValue, Run or Do. failed, unless nil, is the error of
// a first attempt that they have made themselves. They do so wherever it needs
// nothing of the loop, since most calls succeed at once, and are then several
// times faster.
func (p *Policy) repeat(ctx context.Context, stopsAt mark.Flags, failed error,
	fn func(ctx context.Context, attempt int) error,
) error {
	var c call
	c.stopsAt = stopsAt
	var more bool
	defer c.release()
	if failed == nil {
		more = c.begin(ctx, p)
	} else {
		c.bind(ctx, p)
		c.attempt++
		c.classify(&c.last, failed, nil)
		more = c.again()
	}
	for ; more; more = c.again() {
		ctx := c.startAttempt()
		err := fn(ctx, c.attempt)
		c.classify(&c.last, err, nil)
	}
	return c.end()
}

// startsDirectly reports whether p is valid, and has nothing that its first attempt needs the loop for.
func (p *Policy) startsDirectly() bool {
	hasLimit := p.AttemptTimeout != 0 || p.MaxElapsed != 0 || p.Limiter != nil
	hasHook := p.Logger != nil || p.OnRetry != nil || p.OnDone != nil
	return !hasLimit && !hasHook && p.validate() == nil
}
