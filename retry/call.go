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
//	begin     may the call make its first attempt?
//	classify  what does this attempt's error mean?
//	again     is there to be another attempt? If so, it waits.
//	end       tell the budget, the log and OnDone, and return the call's error.
type call struct {
	classifier
	policy Policy
	hedge  *Hedge          // may be nil
	job    *step.Job       // may be nil
	life   context.Context // ctx, or for a reader a child of it that Close ends

	attempt      int           // the number of the latest attempt
	hedges       int           // extra copies started
	began        instant       // when the call began, or when a first attempt that was made directly failed
	lastProgress time.Duration // how long after began MaxElapsed starts to count
	inDoubt      bool          // an attempt may have been applied
	tally        tally
	earlier      history
	exhausting   *step.Exhaustion // made when it is first needed

	cancel context.CancelFunc // of the context that timedContext made, until it is released

	last outcome // of the latest attempt; once there is to be no other, of the call
}

// begin reports whether the first attempt may start, once it has had its turn.
func (c *call) begin(ctx context.Context, p *Policy) bool {
	return c.check(ctx, p) && c.awaitFirstTurn()
}

func (c *call) awaitFirstTurn() bool {
	if err := c.awaitTurn(); err != nil {
		c.last.err = withCause(c.ctx, err)
	}
	return c.last.err == nil
}

// check reports whether the policy is valid and ctx is alive.
func (c *call) check(ctx context.Context, p *Policy) bool {
	c.bind(ctx, p)
	if invalid := cmp.Or(p.validate(), c.hedge.validate()); invalid != nil {
		c.last.err = invalid.in(p.Name)
		return false
	}
	if err := ctx.Err(); err != nil {
		c.last.err = withCause(ctx, err)
		return false
	}
	return true
}

// bind is begin without its checks or its wait, for a call whose first attempt has been made.
func (c *call) bind(ctx context.Context, p *Policy) {
	c.ctx = ctx
	c.deadline = ctxend.DeadlineOf(ctx)
	c.inside = step.TransactionOf(ctx)
	c.retries = p.If
	c.policy = *p
	c.began = now()
	if c.life == nil {
		c.life = ctx
	}
	if job, ok := ctx.(*step.Job); ok {
		c.resume(job)
	}
}

// harms returns what a call under p does not repeat, if its function has no vote.
// An If is the caller's word that a plain client's POST is safe.
func (p *Policy) harms() facts {
	if p.If == nil {
		return harms
	}
	return harms &^ plainWrite
}

// withCause returns err, which ctx ended with, and ctx's cause if that differs.
func withCause(ctx context.Context, err error) error {
	if cause := ownCause(ctx, err); cause != nil {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}

// startAttempt starts an attempt whose context ends when its function returns.
func (c *call) startAttempt() context.Context {
	c.attempt++
	return c.timedContext()
}

// startLastingAttempt starts an attempt whose context lasts until the shape of
// call closes it, and whose timeout can be paused.
func (c *call) startLastingAttempt(parent context.Context) *step.Scope {
	c.attempt++
	return step.NewScope(parent, c.policy.AttemptTimeout)
}

// timedContext returns a context that has AttemptTimeout as its deadline, and
// lasts until release.
func (c *call) timedContext() context.Context {
	if c.policy.AttemptTimeout == 0 {
		return c.ctx
	}
	return c.withDeadline()
}

func (c *call) withDeadline() (ctx context.Context) {
	c.due = time.Now().Add(c.policy.AttemptTimeout)
	ctx, c.cancel = context.WithDeadline(c.ctx, c.due)
	return ctx
}

// release ends the context that timedContext gave. again calls it, and a
// deferred call covers a panic.
func (c *call) release() {
	if c.cancel != nil {
		c.cancel()
		c.cancel = nil
	}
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
		Elapsed: c.began.elapsed(), cause: ownCause(c.ctx, reason), exhaustion: c.exhaustion(),
	}
	if o.held {
		e.advice = "the host is down, so retries were held"
		if e.cause == nil && reason != ErrBudgetSpent && !isContextsEnd(reason) {
			e.cause = ErrBudgetSpent
		}
	}
	if reason == ErrMaxRetryAfter && c.policy.MaxRetryAfter == 0 {
		e.advice = "to wait over a minute, set Policy.MaxRetryAfter"
	}
	if o.inheritsWait {
		e.wait = o.marks.wait
	}
	if o.reason != nil { // the context ended during the attempt
		e.previous = After(0, earlier.newest()) // its wait is over, and must not reach an outer loop
	}
	return e
}

// end is the last step of every call that does not panic.
func (c *call) end() error {
	if c.jobGoesOn() {
		return c.last.err
	}
	if c.last.err != nil {
		c.endInFailure()
	}
	if c.last.creditsBudget {
		c.policy.Budget.credit()
	}
	if c.policy.Logger != nil || c.policy.OnDone != nil {
		c.announceEnd()
	}
	return c.last.err
}

func (c *call) endInFailure() {
	if c.inDoubt {
		c.last.err = withDoubt(c.last.err)
		c.last.creditsBudget = false
	}
	if c.exhausted() {
		c.exhaustion().Note(c.ctx)
	}
}
