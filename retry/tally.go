package retry

import (
	"slices"
	"time"
)

// A tally counts the failures of a call since it began or last made progress.
type tally struct {
	all, ofPolicy int
	ofRule        []int // made when a rule first matches

	// These are kept only for the log.
	failingSince time.Time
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
	i := -1
	if len(p.Rules) > 0 && !o.notDone {
		i = p.ruleFor(o.err)
	}
	if i < 0 || p.Rules[i].Backoff == nil {
		t.ofPolicy++
	}
	if i < 0 {
		return counts{all: t.all, ofPolicy: t.ofPolicy}
	}
	if t.ofRule == nil {
		t.ofRule = make([]int, len(p.Rules))
	}
	t.ofRule[i]++
	return counts{rule: &p.Rules[i], all: t.all, ofRule: t.ofRule[i], ofPolicy: t.ofPolicy}
}

// ruleFor returns the index of the first rule that matches err, or -1.
func (p *Policy) ruleFor(err error) int {
	return slices.IndexFunc(p.Rules, func(rule Rule) bool { return rule.If.accepts(err) })
}

func (n counts) ruleIsUsedUp() bool {
	return n.rule != nil && n.rule.Attempts > 0 && n.ofRule >= n.rule.Attempts
}

// backoff returns the rule's or the policy's wait after err.
func (n counts) backoff(p *Policy, err error) time.Duration {
	switch {
	case n.rule != nil && n.rule.Backoff != nil:
		return n.rule.Backoff.Delay(n.ofRule, err)
	case p.Backoff != nil:
		return p.Backoff.Delay(n.ofPolicy, err)
	}
	return Exponential{}.Delay(n.ofPolicy, err)
}
