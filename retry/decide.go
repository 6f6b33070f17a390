package retry

import (
	"math"
	"slices"
	"time"

	"github.com/retrykit/retrykit/internal/overload"
)

// This file is rows 5 to 10 of the table in doc.go: whether there is a retry, and how
// much later. Nothing in it waits.

// decide applies rows 5 to 10 to c.last. It returns the wait before the retry, or the
// reason to give up.
func (c *call) decide() (wait time.Duration, reason error) {
	p := &c.policy
	o := &c.last
	n := c.tally.add(p, o)
	asked := o.marks.Wait
	limit := p.attemptLimit()

	if n.all >= limit || n.ruleIsUsedUp() { // row 5
		return 0, ErrMaxAttempts
	}
	if o.adapter.AlreadyRetried && limit != Unlimited && !c.goesOnAfterSignal() { // row 6
		return 0, ErrAlreadyRetried
	}
	if asked > 0 && asked > c.longestWait() { // row 7
		return 0, ErrMaxRetryAfter
	}
	backoff, number := n.backoff(p)
	wait = max(backoff.Delay(number, o.err), asked, 0)
	if c.held {
		wait = max(wait, overload.LeastWait)
	}
	left := c.timeLeft()
	if wait > left { // row 8
		if left <= 0 || asked > left {
			return 0, ErrMaxElapsed
		}
		wait = left
	}
	if c.deadline.Within(wait) { // row 9
		return 0, ErrDeadlineTooNear
	}
	if !o.repeatsNoWork && !p.Budget.spend() { // row 10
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

// A tally counts the failures of a call since it began or last made progress.
type tally struct {
	all, ofPolicy int
	ofRule        []int // made when a rule first matches

	// These are kept only for the log.
	failingSince instant       // 0 before the first failure is logged
	warned       time.Duration // how long the failures had lasted at the latest warning
}

// counts numbers one failure.
type counts struct {
	rule     *Rule // the first that matches it, or nil
	all      int
	ofRule   int
	ofPolicy int // among those that used the policy's backoff
}

// add counts the failure o.
func (t *tally) add(p *Policy, o *outcome) counts {
	t.all++
	if len(p.Rules) > 0 && o.verdict != notDone {
		if i := p.ruleFor(o.err); i >= 0 {
			return t.addToRule(p.Rules, i)
		}
	}
	t.ofPolicy++
	return counts{all: t.all, ofPolicy: t.ofPolicy}
}

func (t *tally) addToRule(rules []Rule, i int) counts {
	if rules[i].Backoff == nil {
		t.ofPolicy++
	}
	if t.ofRule == nil {
		t.ofRule = make([]int, len(rules))
	}
	t.ofRule[i]++
	return counts{rule: &rules[i], all: t.all, ofRule: t.ofRule[i], ofPolicy: t.ofPolicy}
}

// ruleFor returns the index of the first rule that matches err, or -1.
func (p *Policy) ruleFor(err error) int {
	return slices.IndexFunc(p.Rules, func(rule Rule) bool { return rule.If.accepts(err) })
}

func (n counts) ruleIsUsedUp() bool {
	return n.rule != nil && n.rule.Attempts > 0 && n.ofRule >= n.rule.Attempts
}

// backoff returns the rule's or the policy's backoff, and the failure's number for it.
func (n counts) backoff(p *Policy) (Backoff, int) {
	switch {
	case n.rule != nil && n.rule.Backoff != nil:
		return n.rule.Backoff, n.ofRule
	case p.Backoff != nil:
		return p.Backoff, n.ofPolicy
	}
	return defaultBackoff, n.ofPolicy
}

var defaultBackoff Backoff = Exponential{}
