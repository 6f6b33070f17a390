package retry

import (
	"time"
)

// Event is what the hooks of a [Policy] are told.
type Event struct {
	Name    string        // the policy's
	Attempt int           // the attempt that just ended, from 1; 0 in OnDone if fn never ran
	Err     error         // in OnRetry the failure, in OnDone what the call returns
	Delay   time.Duration // the wait that follows; 0 in OnDone
	Elapsed time.Duration // since the call began

	// Reason, in OnDone, is why this loop gave up, as in [Error.Reason]. It is
	// nil if this loop did not, even where Err holds an inner loop's [*Error].
	Reason error

	// Hedges is how many extra copies the call has started so far: see [Hedged].
	Hedges int
}

func (c *call) event(delay time.Duration) Event {
	return Event{
		Name: c.policy.Name, Attempt: c.attempt, Err: c.last.err, Delay: delay, Elapsed: c.began.elapsed(),
		Reason: c.last.reason, Hedges: c.hedges,
	}
}

// announceRetry tells the logger and OnRetry of the retry that follows wait.
func (c *call) announceRetry(wait time.Duration) {
	if c.policy.logs() {
		c.logRetry(wait)
	}
	if c.policy.OnRetry != nil {
		c.policy.OnRetry(c.ctx, c.event(wait))
	}
}

// announceEnd tells the logger and OnDone how the call ended.
func (c *call) announceEnd() {
	if c.policy.logs() && c.attempt > 0 { // the log has a record for each attempt
		c.logEnd()
	}
	if c.policy.OnDone != nil {
		c.policy.OnDone(c.ctx, c.event(0))
	}
}
