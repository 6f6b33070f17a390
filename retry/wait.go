package retry

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// This file is row 11 of the table in doc.go: the wait before a retry.

// wait returns when the retry may start, or with the reason to give up if one has come up.
func (c *call) wait(delay time.Duration) (reason error) {
	switch p := &c.policy; {
	case c.held:
		reason = c.hold(delay)
	case delay > 0, c.last.adapter.BeforeRetry != nil, p.Logger != nil, p.OnRetry != nil:
		reason = c.backOff(delay)
	case p.If != nil, len(p.Rules) > 0: // a matcher has run since classify looked at the context
		reason = c.deadline.Err(c.ctx)
	}
	if reason == nil && c.policy.Limiter != nil {
		return c.awaitRetrysTurn()
	}
	return reason
}

func (c *call) backOff(delay time.Duration) (reason error) {
	start := now()
	c.last.cleanUp()
	c.announceRetry(delay)
	// This is not asked after the sleep, since a timer that is set for the limit fires
	// a little past it.
	if c.timeLeft() < 0 {
		return cmp.Or(c.deadline.Err(c.ctx), ErrMaxElapsed)
	}
	c.sleep(delay - start.elapsed())
	return c.deadline.Err(c.ctx)
}

// awaitTurn waits for the Limiter, if there is one.
func (c *call) awaitTurn(ctx context.Context) error {
	if c.policy.Limiter == nil {
		return nil
	}
	if err := c.policy.Limiter.Wait(ctx); err != nil {
		return err
	}
	return c.deadline.Err(c.ctx)
}

// lastTurnWait lets the attempt that starts at MaxElapsed take a turn which is free.
const lastTurnWait = 10 * time.Millisecond

// awaitRetrysTurn gives up if the turn has not come by MaxElapsed. The Limiter's context has
// no deadline for that, at which a Limiter may refuse at once with an error of its own.
func (c *call) awaitRetrysTurn() (reason error) {
	if c.policy.MaxElapsed == 0 {
		return c.awaitTurn(c.life)
	}
	left := c.timeLeft()
	ctx, cancel := context.WithCancelCause(c.life)
	defer cancel(nil)
	timer := time.AfterFunc(max(left, lastTurnWait), func() { cancel(ErrMaxElapsed) })
	defer timer.Stop()
	reason = c.awaitTurn(ctx)
	wasEnded := errors.Is(reason, context.Canceled) && context.Cause(ctx) == ErrMaxElapsed
	cameLate := reason == nil && left > 0 && c.timeLeft() < 0
	if wasEnded || cameLate {
		return ErrMaxElapsed
	}
	return reason
}

func (c *call) sleep(wait time.Duration) {
	if wait <= 0 {
		return
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-c.life.Done():
	}
}
