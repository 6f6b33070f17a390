package retry

import (
	"context"
	"time"
)

// again applies rows 5 to 11 to c.last. It waits and returns true if there is to
// be another attempt.
func (c *call) again() bool {
	c.release()
	p, o := &c.policy, &c.last
	if o.marks.doubt != noDoubt {
		c.inDoubt = true
	}
	if o.final {
		return false
	}
	if o.reason != nil {
		return c.giveUp(o.reason)
	}
	if o.marks.progress {
		c.tally, c.lastProgress = tally{}, time.Since(c.began)
	}
	i, rule := -1, &noRule
	if len(p.Rules) > 0 && !o.notDone {
		i, rule = p.ruleFor(o.err)
	}
	wait, reason := p.plan(o, rule, c.tally.add(p.Rules, i))
	if reason == nil && (p.MaxElapsed > 0 || c.deadline.IsSet()) {
		reason = c.outOfTime(wait)
	}
	if reason != nil {
		return c.giveUp(reason)
	}
	if p.Budget != nil && !o.costsNoBudget && !p.Budget.spend() {
		return c.giveUp(ErrBudgetSpent)
	}
	if o.marks.wait > 0 {
		if longer := spread(wait, o.marks.wait); c.outOfTime(longer) == nil {
			wait = longer
		}
	}
	if wait > 0 || o.beforeRetry != nil || p.Logger != nil || p.OnRetry != nil {
		c.sleep(wait)
	}
	if err := c.ctx.Err(); err != nil { // deadline.Err, written out to spare a call in each retry
		return c.giveUp(err)
	}
	if c.deadline.Within(0) {
		return c.giveUp(context.DeadlineExceeded)
	}
	if p.MaxElapsed > 0 && c.timeLeft() < 0 {
		return c.giveUp(ErrMaxElapsed)
	}
	c.earlier.add(o.err)
	return true
}

// outOfTime returns the reason why no attempt may start after delay, or nil.
func (c *call) outOfTime(delay time.Duration) error {
	if c.policy.MaxElapsed > 0 && delay > c.timeLeft() {
		return ErrMaxElapsed
	}
	if c.deadline.Within(delay) {
		return ErrDeadlineTooNear
	}
	return nil
}

// timeLeft returns what is left of MaxElapsed.
func (c *call) timeLeft() time.Duration {
	return c.policy.MaxElapsed - (time.Since(c.began) - c.lastProgress)
}

// sleep announces the retry, and sits out what is then left of the wait.
func (c *call) sleep(wait time.Duration) {
	start := time.Now()
	if c.last.beforeRetry != nil {
		c.last.beforeRetry()
	}
	c.announceRetry(wait)
	wait -= time.Since(start)
	if wait <= 0 {
		return
	}
	timer := time.NewTimer(wait)
	select {
	case <-timer.C:
	case <-c.ctx.Done():
	case <-c.closed:
	}
	timer.Stop()
}
