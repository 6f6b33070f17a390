package retry

import (
	"cmp"
	"math"
	"time"

	"github.com/retrykit/retrykit/internal/overload"
)

// again waits and returns true if there is to be another attempt after c.last.
func (c *call) again() bool {
	c.release()
	o := &c.last
	if o.settlesDoubt {
		c.inDoubt = false
	}
	if o.marks.doubt != noDoubt {
		c.inDoubt = true
	}
	if o.host != nil {
		o.tellHost()
	}
	if o.final {
		return false
	}
	if o.reason != nil {
		return c.giveUp(o.reason)
	}
	if o.marks.facts.has(madeProgress) {
		c.tally = tally{}
		c.lastProgress = c.began.elapsed()
	}

	o.held = o.host != nil && !o.host.Throttled && o.host.Call.HostIsDown()
	wait, reason := c.plan(c.tally.add(&c.policy, o))
	switch {
	case reason != nil:
	case c.job != nil:
		return c.handBack(wait)
	case o.held:
		reason = c.hold(wait)
	case wait > 0, o.cleanup != nil, c.policy.Logger != nil, c.policy.OnRetry != nil:
		reason = c.wait(wait)
	case c.policy.If != nil, len(c.policy.Rules) > 0: // a matcher has run since classify looked at the context
		reason = c.deadline.Err(c.ctx)
	}
	if reason == nil && c.policy.Limiter != nil {
		reason = c.awaitRetrysTurn()
	}
	if reason != nil {
		return c.giveUp(reason)
	}

	if o.host != nil {
		o.host.Call.Retrying()
	}
	if o.marks.facts.has(gaveUp) {
		o.withdrawExhaustion()
	}
	c.earlier.add(o.err)
	return true
}

// plan applies rows 5 to 10 to c.last, which is failure n. It returns the wait
// before the retry, or the reason to give up.
func (c *call) plan(n counts) (wait time.Duration, reason error) {
	p := &c.policy
	o := &c.last
	asked := o.marks.wait
	limit := p.attemptLimit()

	if n.all >= limit || n.ruleIsUsedUp() { // row 5
		return 0, ErrMaxAttempts
	}
	if o.alreadyRetried && limit != Unlimited && !o.goesOnAfterSignal() { // row 6
		return 0, ErrAlreadyRetried
	}
	if asked > 0 && asked > c.longestWait() { // row 7
		return 0, ErrMaxRetryAfter
	}
	backoff, number := n.backoff(p)
	wait = max(backoff.Delay(number, o.err), asked, 0)
	if o.held {
		wait = max(wait, overload.LeastWait)
	}
	left := forever
	if p.MaxElapsed > 0 {
		left = c.timeLeft()
	}
	if wait > left { // row 8
		if left <= 0 || asked > left {
			return 0, ErrMaxElapsed
		}
		wait = left
	}
	if c.deadline.IsSet() && c.deadline.Within(wait) { // row 9
		return 0, ErrDeadlineTooNear
	}
	if !o.costsNoBudget && !p.Budget.spend() { // row 10
		return 0, ErrBudgetSpent
	}

	if asked > 0 {
		wait = max(wait, c.spread(asked, left))
	}
	return wait, nil
}

// spread returns a little more than asked, if there is time for it, so that clients
// which were all told the same time do not all come back at once.
func (c *call) spread(asked, left time.Duration) time.Duration {
	longer := asked + upTo(min(asked/10, math.MaxInt64-asked))
	if longer > left || c.deadline.Within(longer) {
		return asked
	}
	return longer
}

// wait is row 11. It returns the reason to give up, if one has come up meanwhile.
func (c *call) wait(wait time.Duration) (reason error) {
	start := now()
	c.last.cleanUp()
	c.announceRetry(wait)
	// This is not asked after the sleep, since a timer that is set for the limit fires
	// a little past it.
	if c.timeLeft() < 0 {
		return cmp.Or(c.deadline.Err(c.ctx), ErrMaxElapsed)
	}
	c.sleep(wait - start.elapsed())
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

const forever time.Duration = math.MaxInt64

// timeLeft returns what is left of MaxElapsed.
func (c *call) timeLeft() time.Duration {
	if c.policy.MaxElapsed == 0 {
		return forever
	}
	return c.policy.MaxElapsed - (c.began.elapsed() - c.lastProgress)
}

// discount keeps d, which has passed, out of MaxElapsed.
func (c *call) discount(d time.Duration) { c.lastProgress += d }

// longestWait returns the most that an error may ask for.
func (c *call) longestWait() time.Duration {
	switch p := &c.policy; {
	case p.MaxRetryAfter > 0:
		return p.MaxRetryAfter
	case c.deadline.IsSet(), p.MaxElapsed > 0, p.Attempts == Unlimited:
		return forever
	}
	return defaultMaxRetryAfter
}

func (p *Policy) attemptLimit() int {
	switch {
	case p.Attempts > 0:
		return p.Attempts
	case p.MaxElapsed > 0:
		return Unlimited
	}
	limit := defaultAttempts
	for _, rule := range p.Rules {
		limit = max(limit, rule.Attempts)
	}
	return limit
}
