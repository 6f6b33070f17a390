package retry

import (
	"cmp"
	"time"

	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/overload"
)

// Host remembers whether one server is failing, so that retries add no load to an outage.
// Share one between all calls to that server, as [Policy.Host], and do not copy or change it
// after first use. The zero value works.
//
// A host is down once failing calls outnumber answered ones by five, for as long as failures
// keep coming. A first attempt always goes. While the host is down, a retry is held: it
// waits as usual, and is then sent only if the host has recovered. If not, it counts as an
// attempt that failed. A call that runs out so gives up with [ErrBudgetSpent].
//
// A failure is an error that the policy would retry, and any other error is an answer. An
// unknown outcome and a cancel are neither.
type Host struct {
	// Throttled picks the failures that are no sign of an outage, as a 429 is. They are
	// never held. Nil means none, and a matcher of every error turns holding off. The
	// adapters add their own: a 429, ResourceExhausted, and a transaction's conflict.
	Throttled Matcher

	memory overload.Hosts // with one entry at most
}

// Down reports whether retries to h are being held.
func (h *Host) Down() bool {
	if h == nil {
		return false
	}
	call := h.newCall()
	return call.HostIsDown()
}

func (h *Host) newCall() (call overload.Call) {
	call.Begin(&h.memory, overload.Key{}, "")
	return call
}

// answered notes a first attempt's success. h may be nil.
func (h *Host) answered() {
	if h != nil {
		call := h.newCall()
		call.Answered()
	}
}

// hostCall returns what follows the call for its host: the policy's, or else an adapter's
// own. It returns nil if no retry is to be held, as under a Budget.
func (c *call) hostCall() *overload.Call {
	switch {
	case c.policy.Budget != nil:
		return nil
	case c.policy.Host != nil:
		return &c.host
	}
	return c.last.adapter.Host
}

// tellHost adds c.last to what is known of its host, and reports whether its retry is to be held.
func (c *call) tellHost(host *overload.Call) (held bool) {
	o := &c.last
	throttled := o.adapter.Throttled
	if own := c.policy.Host; own != nil {
		if o.verdict == retryable && o.marks.Flags.Has(mark.Progress) { // so the host was up, and this is like a new call
			c.host = own.newCall()
			return false
		}
		if o.adapter.Host != nil {
			c.host.TakePathOf(o.adapter.Host)
		}
		throttled = throttled || (o.err != nil && own.Throttled != nil && own.Throttled(o.err))
	}
	switch {
	case o.reason != nil:
	case o.verdict == notDone, o.isAnswer() && o.verdict.earnsBudget():
		host.Answered()
	case o.verdict == retryable, o.verdict == unsafe:
		host.Failed(throttled)
		return o.verdict == retryable && !throttled && host.HostIsDown()
	}
	return false
}

// goesOnAfterSignal is the exception to row 6, for a host that answers other calls.
func (c *call) goesOnAfterSignal() bool {
	host := c.hostCall()
	return host != nil && host.GoesOnAfterSignal()
}

// hold is row 11 while the host is down. It sits out each wait and looks again,
// and uses up an attempt unsent whenever the host is still down. Each wait is at least
// what the server asked for, as it would have asked again.
func (c *call) hold(wait time.Duration) (reason error) {
	o := &c.last
	host := c.hostCall()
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
		wait, reason = c.decide()
		if reason == ErrMaxAttempts {
			return ErrBudgetSpent
		}
		if reason != nil {
			return reason
		}
	}
}
