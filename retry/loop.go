package retry

import (
	"context"
	"fmt"
	"time"

	"github.com/retrykit/retrykit/internal/ctxend"
)

// An attemptFunc is the user's function with its value taken out.
type attemptFunc func(ctx context.Context, attempt int) (verdict, error)

// A verdict is what an attempt says of its own error.
type verdict uint8

const (
	undecided verdict = iota // the policy decides
	vetoed                   // Do: not to be retried
	pending                  // Until: no fault, only not done
)

// A failure is an attempt's error, with what is known about it.
type failure struct {
	err     error
	verdict verdict
	marks   marks
}

// call is the state of one loop. The context and the policy travel beside it:
// stored in it, they would move the policy to the heap.
type call struct {
	attempt int
	began   time.Time     // read only if a hook or MaxElapsed needs it
	afresh  time.Duration // how long after began the last Progress came
	tally   tally
	earlier history
}

// loop is the one loop behind Do, DoValue, Run and Until.
func (p *Policy) loop(ctx context.Context, fn attemptFunc) error {
	var c call
	if p.MaxElapsed > 0 || p.OnRetry != nil || p.OnDone != nil {
		c.began = time.Now()
	}
	if err := p.validate(); err != nil {
		return c.refuse(ctx, p, err)
	}
	if err := ctx.Err(); err != nil {
		if cause := ownCause(ctx, err); cause != nil {
			err = fmt.Errorf("%w: %w", err, cause)
		}
		return c.refuse(ctx, p, err)
	}
	for {
		c.attempt++
		f := c.try(ctx, p, fn)
		if f.err == nil || f.verdict == vetoed || f.marks.final() {
			return c.finish(ctx, p, f.err)
		}
		if reason := ctxend.Err(ctx); reason != nil {
			return c.giveUp(ctx, p, reason, f.err, c.earlier.newest())
		}
		if f.verdict != pending && !p.If.accepts(f.err) {
			return c.finish(ctx, p, f.err)
		}
		delay, reason := c.schedule(ctx, p, &f)
		if reason == nil {
			reason = c.wait(ctx, p, &f, delay)
		}
		if reason != nil {
			return c.giveUp(ctx, p, reason, f.err, nil)
		}
		c.earlier.add(f.err)
	}
}

// try makes one attempt.
func (c *call) try(ctx context.Context, p *Policy, fn attemptFunc) (f failure) {
	var late bool
	if p.AttemptTimeout > 0 {
		f.verdict, late, f.err = timed(ctx, p.AttemptTimeout, c.attempt, fn)
	} else {
		f.verdict, f.err = fn(ctx, c.attempt)
	}
	if f.err == nil {
		return f
	}
	f.marks, f.err = takeMarks(f.err)
	if late && f.verdict != pending {
		f.err = &lateError{f.err}
	}
	return f
}

// timed calls fn under a timeout. Lateness goes by the clock, since a socket
// can fail before the context does.
func timed(ctx context.Context, timeout time.Duration, attempt int, fn attemptFunc) (v verdict, late bool, err error) {
	deadline := time.Now().Add(timeout)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	v, err = fn(ctx, attempt)
	return v, err != nil && time.Until(deadline) <= 0, err
}

// refuse ends a call before its first attempt.
func (c *call) refuse(ctx context.Context, p *Policy, err error) error {
	c.conclude(ctx, p, err, false)
	return err
}

// finish ends a call with a success, or with an error that is not retried.
func (c *call) finish(ctx context.Context, p *Policy, err error) error {
	if p.Budget != nil {
		p.Budget.earn()
	}
	c.conclude(ctx, p, err, false)
	return err
}

// giveUp ends a call with an *Error.
func (c *call) giveUp(ctx context.Context, p *Policy, reason, last, previous error) error {
	err := &Error{
		Name: p.Name, Attempts: c.attempt, Reason: reason, Last: last, Earlier: c.earlier.list(),
		cause:    ownCause(ctx, reason),
		previous: After(0, previous), // its wait is over, and must not reach an outer loop
	}
	c.conclude(ctx, p, err, true)
	return err
}
