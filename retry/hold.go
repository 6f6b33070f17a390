package retry

// This file is the loop's side of internal/overload.

import (
	"cmp"
	"time"
)

// tellHost adds o to what is known of its host, if it says anything of that.
func (o *outcome) tellHost() {
	switch {
	case o.reason != nil:
	case o.isAnswer() && o.verdict.earnsBudget():
		o.adapter.Host.Answered()
	case o.verdict == retryable, o.verdict == unsafe:
		o.adapter.Host.Failed(o.adapter.Throttled)
	}
}

func (o *outcome) goesOnAfterSignal() bool {
	return o.adapter.Host != nil && o.adapter.Host.GoesOnAfterSignal()
}

// hold is row 11 while the host is down. It sits out each wait and looks again,
// and uses up an attempt unsent whenever the host is still down.
func (c *call) hold(wait time.Duration) (reason error) {
	o := &c.last
	host := o.adapter.Host
	unlimited := c.policy.attemptLimit() == Unlimited
	if o.adapter.Park != nil && !o.adapter.Park() {
		if !unlimited { // the caller gets the response now, and whole
			return ErrBudgetSpent
		}
		o.cleanUp()
	}
	for {
		c.logHold(wait)
		c.sleep(wait)
		if reason := cmp.Or(c.deadline.Err(c.ctx), c.life.Err()); reason != nil {
			o.cleanUp()
			return reason
		}
		if !host.HostIsDown() || (unlimited && host.TakesProbe()) {
			c.held = false
			o.cleanUp()
			c.announceRetry(0)
			return c.deadline.Err(c.ctx)
		}
		o.marks.Wait = 0 // which has been sat out
		wait, reason = c.decide()
		if reason == ErrMaxAttempts {
			return ErrBudgetSpent
		}
		if reason != nil {
			return reason
		}
	}
}
