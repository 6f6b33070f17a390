package retry

import (
	"context"
	"time"
)

// schedule counts f, and returns the wait before its retry or the reason why
// there is to be none.
func (c *call) schedule(p *Policy, f *failure) (delay time.Duration, reason error) {
	if f.marks.progress {
		c.tally, c.afresh = tally{}, time.Since(c.began)
	}
	i, rule := -1, Rule{}
	if f.verdict != pending {
		i, rule = p.ruleFor(f.err)
	}
	if delay, reason = p.plan(f.err, f.marks.wait, rule, c.tally.add(p.Rules, i)); reason != nil {
		return 0, reason
	}
	if reason = c.outOfTime(p, delay); reason != nil {
		return 0, reason
	}
	if f.marks.wait > 0 {
		if longer := spread(delay, f.marks.wait); c.outOfTime(p, longer) == nil {
			delay = longer
		}
	}
	if p.Budget != nil && f.verdict != pending && !p.Budget.spend() {
		return 0, ErrBudgetSpent
	}
	return delay, nil
}

// outOfTime returns the reason why no attempt may start after delay, or nil.
func (c *call) outOfTime(p *Policy, delay time.Duration) error {
	if c.pastMaxElapsed(p, delay) {
		return ErrMaxElapsed
	}
	if c.deadline.Within(delay) {
		return ErrDeadlineTooNear
	}
	return nil
}

func (c *call) pastMaxElapsed(p *Policy, delay time.Duration) bool {
	return p.MaxElapsed > 0 && delay > p.MaxElapsed-(time.Since(c.began)-c.afresh)
}

// wait announces the retry of f and sits out its delay. It returns the reason
// to give up if one has come about meanwhile.
func (c *call) wait(ctx context.Context, p *Policy, f *failure, delay time.Duration) error {
	if p.Logger != nil || p.OnRetry != nil {
		start := time.Now()
		c.announce(ctx, p, f, delay)
		delay -= time.Since(start)
	}
	if delay > 0 {
		timer := time.NewTimer(delay)
		select {
		case <-timer.C:
		case <-ctx.Done():
			timer.Stop()
		}
	}
	if err := c.deadline.Err(ctx); err != nil {
		return err
	}
	if c.pastMaxElapsed(p, 0) {
		return ErrMaxElapsed
	}
	return nil
}
