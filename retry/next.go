package retry

// This file is for job queues, which wait by themselves and ask the loop only to decide.

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/retrykit/retrykit/internal/step"
)

// Next reports whether to retry after this many failures, the last of them err,
// and how much later. It is for a job queue that does its own counting and waiting.
//
// It sees only err, so a rule that matches err counts all the failures. An err
// marked [Progress], or a count below 1, counts as the first failure. Next keeps no
// clock, so it ignores MaxElapsed, and a zero Attempts is never unlimited. A zero
// MaxRetryAfter obeys any wait. It calls no hook, logs nothing, and leaves the
// Budget, the Host and the Limiter alone. A nil err or an invalid policy gives false, and so
// does an unknown outcome, unless it is marked [Idempotent] or the policy is. A queue
// delivers at least once, so Next does not ask whether a write was applied.
func (p Policy) Next(failures int, err error) (delay time.Duration, retry bool) {
	if err == nil || p.validate() != nil {
		return 0, false
	}
	p.MaxElapsed = 0
	p.MaxRetryAfter = cmp.Or(p.MaxRetryAfter, forever)
	p.Budget = nil
	p.Host = nil
	var c call
	c.bind(context.Background(), &p)
	earlier := max(failures, 1) - 1
	c.tally = tally{all: earlier, ofPolicy: earlier, ofRule: slices.Repeat([]int{earlier}, len(p.Rules))}
	c.classify(&c.last, err, nil)
	return c.conclude()
}

func init() { step.Decide = decideRun }

// decideRun is Next for retryriver, which keeps all that the loop counts.
func decideRun(ctx context.Context, policy step.Policy, job *step.Job, failure error) error {
	p := policy.(Policy)
	var c call
	c.bind(ctx, &p)
	c.resume(job)
	c.classify(&c.last, failure, nil)
	if job.Unclear && c.last.verdict != answered {
		c.maybeApplied = true
	}
	job.Wait, job.Again = c.conclude()
	job.Reason = c.last.reason
	if job.Again {
		c.announceRetry(job.Wait)
	}
	job.Count = step.JobCount{
		Failures: c.tally.all, OfPolicy: c.tally.ofPolicy, OfRule: c.tally.ofRule,
		LastProgress: c.lastProgress, Warned: c.tally.warned, MaybeApplied: c.maybeApplied,
	}
	if job.Again {
		return c.last.err
	}
	return c.end()
}

// resume makes c the call that job's runs have been attempts of.
func (c *call) resume(job *step.Job) {
	count := job.Count
	c.began = now() - instant(time.Since(job.Began))
	c.attempt = job.Runs + 1
	c.lastProgress = count.LastProgress
	c.maybeApplied = count.MaybeApplied
	c.tally = tally{all: count.Failures, ofPolicy: count.OfPolicy, warned: count.Warned}
	c.tally.failingSince = c.began + instant(c.lastProgress)
	if len(count.OfRule) == len(c.policy.Rules) { // which may have been changed between two runs
		c.tally.ofRule = count.OfRule
	}
}
