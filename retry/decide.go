package retry

import (
	"math"
	"time"
)

// Next reports whether to retry after this many failures, the last of them err,
// and how much later. It is for a job queue that does its own counting and waiting.
//
// It sees only err, so a rule that matches err counts all the failures. An err
// marked [Progress], or a count below 1, counts as the first failure.
// Next keeps no clock, so it ignores MaxElapsed and
// Attempts 0 is always 10. It calls no hook, logs nothing and leaves the Budget
// alone. A nil err or an invalid policy gives false, and so does an unknown
// outcome unless it is marked [Idempotent].
func (p Policy) Next(failures int, err error) (delay time.Duration, retry bool) {
	if err == nil || p.validate() != nil {
		return 0, false
	}
	marks := readMarks(err)
	err = marks.useUp(err)
	if marks.final() || marks.doubt == noDoubt && !p.If.accepts(err) {
		return 0, false
	}
	if marks.progress || failures < 1 {
		failures = 1
	}
	p.MaxElapsed = 0
	_, rule := p.ruleFor(err)
	delay, reason := p.plan(&outcome{err: err, marks: marks}, rule, counts{failures, failures, failures})
	if reason != nil {
		return 0, false
	}
	return spread(delay, marks.wait), true
}

// counts numbers one failure among all, among those of its rule, and among
// those that used the policy's backoff.
type counts struct{ all, ofRule, ofPolicy int }

// tally counts the failures of a call since it began or last made progress.
type tally struct {
	all, ofPolicy int
	ofRule        []int // made when a rule first matches
}

// add counts a failure of rule i, or of no rule if i is negative.
func (t *tally) add(rules []Rule, i int) counts {
	t.all++
	if i < 0 || rules[i].Backoff == nil {
		t.ofPolicy++
	}
	if i < 0 {
		return counts{all: t.all, ofPolicy: t.ofPolicy}
	}
	if t.ofRule == nil {
		t.ofRule = make([]int, len(rules))
	}
	t.ofRule[i]++
	return counts{t.all, t.ofRule[i], t.ofPolicy}
}

var noRule Rule

// ruleFor returns the first rule that matches err, or -1 and noRule.
func (p *Policy) ruleFor(err error) (int, *Rule) {
	for i := range p.Rules {
		if p.Rules[i].If.accepts(err) {
			return i, &p.Rules[i]
		}
	}
	return -1, &noRule
}

// plan returns the shortest wait before retrying o, or the reason to give up if
// one can be found without a clock.
func (p *Policy) plan(o *outcome, rule *Rule, n counts) (delay time.Duration, reason error) {
	switch limit := p.attemptLimit(); {
	case n.all >= limit, rule.Attempts > 0 && n.ofRule >= rule.Attempts:
		return 0, ErrMaxAttempts
	case o.alreadyRetried && limit != Unlimited:
		return 0, ErrAlreadyRetried
	case p.MaxRetryAfter > 0 && o.marks.wait > p.MaxRetryAfter:
		return 0, ErrMaxRetryAfter
	case rule.Backoff != nil:
		delay = rule.Backoff.Delay(n.ofRule, o.err)
	case p.Backoff != nil:
		delay = p.Backoff.Delay(n.ofPolicy, o.err)
	default:
		delay = Exponential{}.Delay(n.ofPolicy, o.err)
	}
	return max(delay, o.marks.wait, 0), nil
}

func (p *Policy) attemptLimit() int {
	switch {
	case p.Attempts > 0:
		return p.Attempts
	case p.MaxElapsed > 0:
		return Unlimited
	}
	return defaultAttempts
}

// spread lengthens a wait that was asked for by up to a tenth, so that clients
// that were all told the same time do not all come back at once.
func spread(delay, asked time.Duration) time.Duration {
	return max(delay, asked+upTo(min(asked/10, math.MaxInt64-asked)))
}
