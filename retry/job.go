package retry

// This file is the steps of the loop that only a queued job takes.

import (
	"time"

	"github.com/retrykit/retrykit/internal/step"
)

// resume makes c the call that job's earlier runs were attempts of.
func (c *call) resume(job *step.Job) {
	count := job.Count
	c.job = job
	c.ctx = job.Context
	c.began = now() - instant(time.Since(job.Began))
	c.attempt = job.Runs
	c.lastProgress = count.LastProgress
	c.inDoubt = count.InDoubt
	c.tally = tally{all: count.Failures, ofPolicy: count.OfPolicy, warned: count.Warned}
	c.tally.failingSince = c.began + instant(c.lastProgress)
	if len(count.OfRule) == len(c.policy.Rules) { // which may have been changed between two runs
		c.tally.ofRule = count.OfRule
	}
}

// handBack is row 11 for a job, whose queue does the waiting. It returns false, as again does.
func (c *call) handBack(wait time.Duration) bool {
	c.announceRetry(wait)
	c.job.Again = true
	c.job.Wait = wait
	c.job.Count = step.JobCount{
		Failures: c.tally.all, OfPolicy: c.tally.ofPolicy, OfRule: c.tally.ofRule,
		LastProgress: c.lastProgress, Warned: c.tally.warned, InDoubt: c.inDoubt,
	}
	return false
}

// jobGoesOn reports whether the call is to have another run, and so has not ended.
func (c *call) jobGoesOn() bool {
	if c.job == nil {
		return false
	}
	c.job.Reason = c.last.reason
	return c.job.Again
}
