package retry

import (
	"cmp"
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
func (c *call) awaitTurn() error {
	if c.policy.Limiter == nil {
		return nil
	}
	if err := c.policy.Limiter.Wait(c.life); err != nil {
		return err
	}
	return c.deadline.Err(c.ctx)
}

// awaitRetrysTurn also gives up if the turn comes after MaxElapsed. The last
// attempt, which began to wait at the limit, goes whenever its turn comes.
func (c *call) awaitRetrysTurn() (reason error) {
	isLast := c.timeLeft() <= 0
	reason = c.awaitTurn()
	if reason == nil && !isLast && c.timeLeft() < 0 {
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
