package retry

import (
	"cmp"
	"time"
)

// Next reports whether to retry after this many failures, the last of them err,
// and how much later. It is for a job queue that does its own counting and waiting.
//
// It sees only err, so a rule that matches err counts all the failures. An err
// marked [Progress], or a count below 1, counts as the first failure. Next keeps no
// clock, so it ignores MaxElapsed, and a zero Attempts is never unlimited. A zero
// MaxRetryAfter obeys any wait. It calls no hook, logs nothing, and leaves the
// Budget and the Limiter alone. A nil err or an invalid policy gives false, and so
// does an unknown outcome unless it is marked [Idempotent].
func (p Policy) Next(failures int, err error) (delay time.Duration, retry bool) {
	if err == nil || p.validate() != nil {
		return 0, false
	}
	found := readMarks(err)
	err = found.useUp(err)
	if found.final() {
		return 0, false
	}
	if found.doubt == noDoubt && !p.If.accepts(err) {
		return 0, false
	}
	if found.facts.has(madeProgress) || failures < 1 {
		failures = 1
	}
	n := counts{all: failures, ofRule: failures, ofPolicy: failures}
	if i := p.ruleFor(err); i >= 0 {
		n.rule = &p.Rules[i]
	}

	p.MaxElapsed = 0
	p.MaxRetryAfter = cmp.Or(p.MaxRetryAfter, forever)
	c := call{policy: p, last: outcome{err: err, marks: found, costsNoBudget: true}}
	delay, reason := c.plan(n)
	return delay, reason == nil
}
