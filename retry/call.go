package retry

import (
	"cmp"
	"context"
	"time"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/overload"
	"github.com/retrykit/retrykit/internal/step"
)

// A call is the one loop, as a stepper. It takes every decision of the table in
// doc.go, and each shape of call owns a for statement around its steps:
//
//	begin     may the call make its first attempt?
//	classify  what does this attempt's error mean?
//	again     is there to be another attempt? If so, wait for it.
//	end       tell the budget, the log and OnDone, and return the call's error.
type call struct {
	classifier
	policy Policy
	hedge  *Hedge          // may be nil
	life   context.Context // ctx, or for a reader a child of it that Close ends

	onlyReads         bool // it is a call of Until or Hedged
	mayReturnResponse bool // its value may be an *http.Response

	attempt      int           // the number of the latest attempt
	hedges       int           // extra copies started
	began        instant       // when the call began, or when a first attempt that was made directly failed
	lastProgress time.Duration // how long after began MaxElapsed starts to count
	maybeApplied bool          // an attempt may have been applied
	held         bool          // the host is down, so the retry of the latest attempt has not been sent
	host         overload.Call // of the policy's Host, if it has one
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
	if err := c.awaitTurn(c.life); err != nil {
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
	c.idempotent = p.Idempotent
	c.policy = *p
	c.began = now()
	if p.Host != nil {
		c.host = p.Host.newCall()
	}
	if c.life == nil {
		c.life = ctx
	}
}

// startAttempt starts an attempt whose context ends when its function returns.
func (c *call) startAttempt() context.Context {
	c.attempt++
	return c.timedContext()
}

// startLastingAttempt starts an attempt whose context lasts until the shape of
// call closes it, and whose timeout can be paused.
func (c *call) startLastingAttempt() *step.Scope {
	c.attempt++
	return step.NewScope(c.notes, c.policy.AttemptTimeout)
}

// timedContext returns a context that has AttemptTimeout as its deadline, and
// lasts until release.
func (c *call) timedContext() context.Context {
	ctx := c.ctx
	if c.notes != nil {
		ctx = c.notes
	}
	if c.policy.AttemptTimeout == 0 {
		return ctx
	}
	c.due = time.Now().Add(c.policy.AttemptTimeout)
	if c.mayReturnResponse {
		ctx, c.cancel = withResponseDeadline(ctx, c.due)
	} else {
		ctx, c.cancel = context.WithDeadline(ctx, c.due)
	}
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

// again waits and returns true if there is to be another attempt after c.last.
func (c *call) again() bool {
	c.release()
	delay, retries := c.conclude()
	if !retries {
		return false
	}
	if reason := c.wait(delay); reason != nil {
		c.giveUp(reason)
		return false
	}
	o := &c.last
	if !c.notes.IsBlank() && c.stopIfNoted(o) { // by a goroutine that the attempt has left behind
		return false
	}
	if host := c.hostCall(); host != nil {
		host.Retrying()
	}
	if o.marks.Flags.Has(mark.Wraps) {
		withdrawExhaustion(o.err)
	}
	c.earlier.add(o.err)
	return true
}

// conclude records c.last, and reports whether it is to be retried, and after how long.
func (c *call) conclude() (delay time.Duration, retries bool) {
	c.record()
	if c.last.verdict.isFinal() {
		return 0, false
	}
	reason := c.last.reason
	if reason == nil {
		delay, reason = c.decide()
	}
	if reason != nil {
		c.giveUp(reason)
	}
	return delay, reason == nil
}

// record adds c.last to what is known of the call and of its host.
func (c *call) record() {
	o := &c.last
	if o.verdict == conflict {
		o.err = c.inside.WithCause(o.err, c.earlier.newest())
	}
	if o.adapter.Settled {
		c.maybeApplied = false
	}
	if o.marks.Unknown != mark.Known {
		c.maybeApplied = true
	}
	if o.marks.Flags.Has(mark.Progress) {
		c.tally = tally{}
		c.lastProgress = c.began.elapsed()
	}
	host := c.hostCall()
	c.held = host != nil && c.tellHost(host)
}

// giveUp makes an *Error of the last failure.
func (c *call) giveUp(reason error) {
	c.last.err = c.newError(reason, &c.last, &c.earlier)
	c.last.reason = reason
}

// end is the last step of every call that does not panic.
func (c *call) end() error {
	if c.last.err != nil {
		c.endInFailure()
	}
	if c.last.verdict.earnsBudget() {
		c.policy.Budget.credit()
	}
	if c.policy.Logger != nil || c.policy.OnDone != nil {
		c.announceEnd()
	}
	return c.last.err
}

func (c *call) endInFailure() {
	if c.maybeApplied {
		c.last.err = withUnknownOutcome(c.last.err, errEarlierUnknown)
		c.last.verdict = stopped
	}
	if c.notes.HasKeyMaybeApplied() && !errtree.Is(c.last.err, ErrOutcomeUnknown) {
		c.last.err = withUnknownOutcome(c.last.err, step.ErrKeyMaybeApplied)
	}
	c.last.err = c.outward(c.last.err)
	if c.exhausted() {
		c.exhaustion().Note(c.ctx)
	}
}

// An instant is a reading of the monotonic clock alone, which takes half as long as time.Now.
type instant time.Duration

var epoch = time.Now()

func now() instant { return instant(time.Since(epoch)) }

func (i instant) elapsed() time.Duration { return time.Duration(now() - i) }
