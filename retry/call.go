package retry

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/step"
)

// A call is the one loop, as a stepper. It takes every decision of the table in
// doc.go, and each shape of call owns a for statement around its steps:
//
//	begin   may the call make its first attempt?
//	assess  what does this attempt's error mean?
//	again   is there to be another attempt? If so, it waits.
//	end     tell the budget, the log and OnDone, and return the call's error.
type call struct {
	assessor
	policy Policy
	hedge  *Hedge          // may be nil
	closed <-chan struct{} // ends a wait early, for a reader's Close; may be nil

	attempt int           // the number of the latest attempt
	hedges  int           // extra copies started
	began   time.Time     // not set for a quiet policy
	afresh  time.Duration // how long after began the last progress came
	tally   tally
	earlier history

	cancel context.CancelFunc // of the context that nextContext made, until it is released

	last  outcome    // of the latest attempt; once there is to be no other, of the call
	reply step.Reply // of the latest attempt, if it left one that a retry must discard
}

// quiet reports whether p has nothing to time and nobody to tell.
func (p *Policy) quiet() bool {
	return p.AttemptTimeout|p.MaxElapsed == 0 && p.Logger == nil && p.OnRetry == nil && p.OnDone == nil
}

// begin reports whether the policy is valid and ctx is alive.
func (c *call) begin(ctx context.Context, p *Policy) bool {
	c.bind(ctx, p)
	if f := cmp.Or(p.flaw(), c.hedge.flaw()); f != nil {
		c.last.err = f.in(p.Name)
		return false
	}
	if err := ctx.Err(); err != nil {
		c.last.err = withCause(ctx, err)
		return false
	}
	return true
}

// bind is begin without its checks, for a call whose first attempt has been made.
func (c *call) bind(ctx context.Context, p *Policy) {
	c.ctx, c.retries, c.deadline = ctx, p.If, ctxend.DeadlineOf(ctx)
	c.policy = *p
	if !p.quiet() {
		c.began = time.Now()
	}
}

// withCause returns err, which ctx ended with, and ctx's cause if that differs.
func withCause(ctx context.Context, err error) error {
	if cause := ownCause(ctx, err); cause != nil {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}

// nextContext starts an attempt that ends when its function returns. Its
// context has AttemptTimeout as a deadline, and lasts until release.
func (c *call) nextContext() context.Context {
	if c.attempt++; c.policy.AttemptTimeout == 0 {
		return c.ctx
	}
	return c.withDeadline()
}

func (c *call) withDeadline() (ctx context.Context) {
	c.due = time.Now().Add(c.policy.AttemptTimeout)
	ctx, c.cancel = context.WithDeadline(c.ctx, c.due)
	return ctx
}

// release ends the context that nextContext gave. again calls it, and a
// deferred call covers a panic.
func (c *call) release() {
	if c.cancel != nil {
		c.cancel()
		c.cancel = nil
	}
}

// nextScope starts an attempt whose context its owner keeps and closes.
func (c *call) nextScope(parent context.Context) *step.Scope {
	c.attempt++
	return step.NewScope(parent, c.policy.AttemptTimeout)
}

// giveUp makes an *Error of the last failure. It returns false, as again does.
func (c *call) giveUp(reason error) bool {
	c.last.err = c.newError(reason, &c.last, &c.earlier)
	c.last.reason = reason
	return false
}

// newError returns the error of giving up on o, which the failures in earlier preceded.
func (c *call) newError(reason error, o *outcome, earlier *history) *Error {
	e := &Error{
		Name: c.policy.Name, Attempts: c.attempt, Reason: reason, Last: o.err, Earlier: earlier.list(),
		cause: ownCause(c.ctx, reason),
	}
	if o.reason != nil { // the context ended during the attempt
		e.previous = After(0, earlier.newest()) // its wait is over, and must not reach an outer loop
	}
	return e
}

// end is the last step of every call that does not panic.
func (c *call) end() error {
	if c.last.earns {
		c.policy.Budget.earn()
	}
	if c.policy.Logger != nil || c.policy.OnDone != nil {
		c.announceEnd()
	}
	return c.last.err
}
