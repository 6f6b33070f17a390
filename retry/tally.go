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
	if len(p.Rules) > 0 && !o.notDone {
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
