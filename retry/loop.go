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
	attempt  int
	began    time.Time     // not set for a quiet policy
	afresh   time.Duration // how long after began the last Progress came
	deadline ctxend.Deadline
	tally    tally
	earlier  history
}

// quiet reports whether p has nothing to time and nobody to tell.
func (p *Policy) quiet() bool {
	return p.AttemptTimeout|p.MaxElapsed == 0 && p.Logger == nil && p.OnRetry == nil && p.OnDone == nil
}

// run checks that a call may begin, and makes it. failed, unless nil, is the
// error of a first attempt that DoValue has made under a quiet policy.
func (p *Policy) run(ctx context.Context, failed error, fn attemptFunc) error {
	var c call // a literal would be built once and then copied
	c.attempt, c.deadline = 1, ctxend.DeadlineOf(ctx)
	if failed != nil {
		return c.loop(ctx, p, fn, undecided, failed)
	}
	if !p.quiet() {
		c.began = time.Now()
	}
	if f := p.flaw(); f != nil {
		return p.refuse(ctx, f.in(p.Name))
	}
	if err := ctx.Err(); err != nil {
		return p.refuse(ctx, withCause(ctx, err))
	}
	if p.AttemptTimeout > 0 {
		fn = timed(fn, p.AttemptTimeout)
	}
	verdict, err := fn(ctx, 1)
	return c.loop(ctx, p, fn, verdict, err)
}

// loop is the one loop behind Do, DoValue, Run and Until. It takes the first
// attempt's result, and follows the table in doc.go.
func (c *call) loop(ctx context.Context, p *Policy, fn attemptFunc, verdict verdict, err error) error {
	for ; err != nil; verdict, err = fn(ctx, c.attempt) {
		f := failure{verdict: verdict}
		f.marks, f.err = takeMarks(err)
		if verdict == vetoed || f.marks.final() {
			return c.finish(ctx, p, f.err)
		}
		if reason := c.deadline.Err(ctx); reason != nil {
			return c.giveUp(ctx, p, reason, f.err, c.earlier.newest())
		}
		if verdict != pending && !p.If.accepts(f.err) {
			return c.finish(ctx, p, f.err)
		}
		delay, reason := c.schedule(p, &f)
		if reason == nil {
			reason = c.wait(ctx, p, &f, delay)
		}
		if reason != nil {
			return c.giveUp(ctx, p, reason, f.err, nil)
		}
		c.earlier.add(f.err)
		c.attempt++
	}
	return c.finish(ctx, p, nil)
}

// timed puts each call of fn under a timeout. Lateness goes by the clock, since
// a socket can fail before the context does.
func timed(fn attemptFunc, timeout time.Duration) attemptFunc {
	return func(ctx context.Context, attempt int) (verdict, error) {
		deadline := time.Now().Add(timeout)
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		verdict, err := fn(ctx, attempt)
		if err != nil && verdict != pending && time.Until(deadline) <= 0 {
			err = &lateError{err}
		}
		return verdict, err
	}
}

// refuse ends a call before its first attempt.
func (p *Policy) refuse(ctx context.Context, err error) error {
	if p.OnDone != nil {
		p.OnDone(ctx, Event{Name: p.Name, Err: err})
	}
	return err
}

// withCause returns err, which ctx ended with, and ctx's cause if that differs.
func withCause(ctx context.Context, err error) error {
	if cause := ownCause(ctx, err); cause != nil {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}

// finish ends a call with a success, or with an error that is not retried.
func (c *call) finish(ctx context.Context, p *Policy, err error) error {
	p.Budget.earn()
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
