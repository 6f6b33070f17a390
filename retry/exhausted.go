package retry

// This file tells a server's middleware whether the loops under a request have used
// up their retries.

import (
	"context"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/step"
)

// exhausted reports whether a retry by whoever called this process would only
// multiply the attempts that have been made, or refused, here or further down.
func (c *call) exhausted() bool {
	switch reason := c.last.reason; {
	case c.last.adapter.AlreadyRetried, reason == ErrBudgetSpent, reason == ErrMaxRetryAfter:
		return true
	case reason == nil, reason == context.Canceled, c.last.verdict == notDone:
		return false
	}
	return c.attempt > 1 || c.held
}

// exhaustion returns the call's own, which each of its *Errors holds.
func (c *call) exhaustion() *step.Exhaustion {
	if c.exhausting == nil {
		c.exhausting = new(step.Exhaustion)
	}
	return c.exhausting
}

// withdrawExhaustion is for the failure of an attempt that the call goes on from. An inner loop
// that gave up in it no longer decides how the request ends.
func withdrawExhaustion(failure error) {
	errtree.Contains(failure, func(err error) bool {
		if inner, ok := err.(*Error); ok {
			inner.exhaustion.Withdraw()
		}
		return false
	})
}
