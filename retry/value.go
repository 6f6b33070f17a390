package retry

import (
	"context"

	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/step"
)

// DoValue calls fn until it succeeds or p says to stop. It returns the last
// attempt's value, even together with an error. If that value is an *http.Response,
// a retry closes the body of the one that it drops.
//
// Pass fn's context to all that fn calls. That is how an adapter tells the loop of a write
// which must not be repeated.
//
// An error that is not retried comes back as fn returned it. If the call gives
// up on an error, it returns an [*Error]. If p is invalid or ctx has already
// ended, fn is not called and the error says so. fn runs on the caller's
// goroutine; a panic in it passes through and is not retried.
func DoValue[T any](ctx context.Context, p Policy, fn func(context.Context) (T, error)) (v T, err error) {
	notes := p.newNotes(ctx)
	if p.startsDirectly() && ctx.Err() == nil {
		v, err = fn(notes)
		if err == nil {
			p.succeededAtOnce()
			return v, nil
		}
	}
	return repeat(ctx, &p, notes, valueStopsAt, v, err, func(ctx context.Context, _ int) (T, error) { return fn(ctx) })
}

// Run is [DoValue] for a function that has no result.
func Run(ctx context.Context, p Policy, fn func(context.Context) error) (err error) {
	notes := p.newNotes(ctx)
	if p.startsDirectly() && ctx.Err() == nil {
		err = fn(notes)
		if err == nil {
			p.succeededAtOnce()
			return nil
		}
	}
	var none struct{}
	_, err = repeat(ctx, &p, notes, valueStopsAt, none, err, func(ctx context.Context, _ int) (struct{}, error) {
		return none, fn(ctx)
	})
	return err
}

// repeat makes a call of DoValue, Run or Do. If err is not nil, v and err are of a first
// attempt that they have made themselves. They do so wherever it needs nothing of the
// loop, since most calls succeed at once, and are then several times faster.
func repeat[T any](ctx context.Context, p *Policy, notes *step.Notes, stopsAt mark.Flags, v T, err error,
	fn func(ctx context.Context, attempt int) (T, error),
) (T, error) {
	var c call
	c.notes = notes
	c.stopsAt = stopsAt
	c.mayReturnResponse = mayBeResponse[T]()
	defer c.release()
	var more bool
	if err == nil {
		more = c.begin(ctx, p)
	} else {
		c.bind(ctx, p)
		c.attempt++
		c.classify(&c.last, closing(v, err), nil)
		more = c.again()
	}
	for ; more; more = c.again() {
		attempt := c.startAttempt()
		v, err = fn(attempt, c.attempt)
		if c.mayReturnResponse {
			outliveAttempt(attempt, v)
			err = closing(v, err)
		}
		c.classify(&c.last, err, nil)
	}
	return v, c.end()
}

// succeededAtOnce is all that the loop would do for a first attempt's success.
func (p *Policy) succeededAtOnce() {
	if p.Budget != nil || p.Host != nil {
		p.shareSuccess()
	}
}

// shareSuccess stands apart so that the compiler inlines succeededAtOnce.
func (p *Policy) shareSuccess() {
	if p.Budget != nil {
		p.Budget.credit()
	} else if !p.Host.memory.IsCalm() {
		p.Host.answered()
	}
}

// startsDirectly reports whether p is valid, and has nothing that its first attempt needs the loop for.
func (p *Policy) startsDirectly() bool {
	hasLimit := p.AttemptTimeout != 0 || p.MaxElapsed != 0 || p.Limiter != nil
	hasHook := p.Logger != nil || p.OnRetry != nil || p.OnDone != nil
	return !hasLimit && !hasHook && p.validate() == nil
}
