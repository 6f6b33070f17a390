// Package retryriver runs the jobs of River, a job queue, under a retry policy.
//
// It is for work that must outlive a process, and for what retrysql.Once cannot cover,
// such as an email or a call to a payment provider. Insert the job in the transaction,
// with River's InsertTx, so that it exists exactly if the work has committed. River
// stores, leases and schedules the job. [Worker] gives it a key, and decides on its retries.
//
// It is a module of its own, so that users of retry do not download River.
package retryriver

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/retry"
)

// The default waits use up this time in fewer runs than River's default limit of 25.
const defaultMaxElapsed = 15 * time.Hour

var (
	defaultBackoff = retry.Exponential{Base: time.Second, Max: 3 * time.Hour, Jitter: retry.EqualJitter}
	defaults       = adapter.Defaults{Backoff: defaultBackoff, MaxRetryAfter: math.MaxInt64}
)

// Worker returns a worker that runs fn for each job, and leaves it to p whether and
// when a failed job runs again. It panics if p is invalid or fn is nil.
//
// key is the same in every run of a job, and differs from other jobs' keys, in other
// databases too. It has the form of a UUID, and is made from the job's ID, creation
// time, kind and arguments. Send it as an Idempotency-Key: a job runs again after a
// crash, so fn must be safe to repeat. For that reason these are retried whatever If
// says: an unknown outcome, a panic, and in any run after the first a 409 to a keyed
// request, as retryhttp.CheckStatus reports it.
//
// # When a job ends
//
// A job fails for good at an error that p does not retry, or at one of p's limits. It is
// then discarded, after [OnFailure] if there is one. River's ErrorHandler hears of that, and
// River keeps the job for 7 days by default. A job that an operator retries after it has ended
// starts its limits afresh. [river.JobSnooze] and [river.JobCancel] pass through, and the
// error of a [river.ResumableStep] counts as fn's. Neither a snooze nor a shutdown costs an attempt.
//
// The last error matches [retry.ErrOutcomeUnknown] if any run may have been applied. A run
// was not applied if it could not connect, if it got a 4xx other than 408, or if it ended in an
// error of your own that p does not retry. Every other failed run may have been, and so may
// one that was killed or cut off. A 4xx to a keyed request, other than 401, 403, 408, 409 and
// 429, shows that no earlier run was applied either.
//
// # The policy
//
// The zero policy retries any error for 15 hours, with waits that grow from a second
// to 3 hours. That outlasts most outages, but not the day for which providers commonly keep a key.
//
//   - MaxElapsed counts from the first run that failed or was cut off. Time in a backlog, or
//     snoozed before that run, is free. While no run can have been applied, so is a wait
//     that a 429 asks for, if it would pass the limit.
//   - A zero MaxElapsed means 15 hours, whatever Attempts says. fn then never runs more than
//     24 hours after a run that may have been applied, however late the queue is. Under a
//     MaxElapsed of your own, it may also run up to an hour past that limit.
//   - A zero Attempts means the job's own MaxAttempts, unless that is River's default, and
//     otherwise no limit. fn's job has Attempt >= MaxAttempts in the last run that this
//     count allows, and in no other. That does not hold for a rule's count.
//   - AttemptTimeout bounds a run. Zero leaves that to River's JobTimeout.
//   - A run waits for the Limiter before its timeout starts. If it gets no turn within a
//     minute, it is snoozed.
//   - A zero MaxRetryAfter obeys any wait.
//   - Budget and Host do not apply, since a retry that they refused would be a lost job. The
//     queue's MaxWorkers bounds the load.
//   - Name defaults to the job's kind, and the log has the key job, with its ID.
//   - OnRetry runs for each retry, and OnDone when the job has succeeded or failed for good.
//     A killed run tells neither, and counts only towards River's MaxAttempts.
//
// Otherwise River's MaxAttempts does not cut the policy short. Retries beyond it are snoozes, and
// the errors of the latest are in the job's metadata, under "retrykit".
func Worker[A river.JobArgs](p retry.Policy,
	fn func(ctx context.Context, key string, job *river.Job[A]) error, options ...Option[A],
) river.Worker[A] {
	if err := p.Validate(); err != nil {
		panic(fmt.Errorf("retryriver: %w", err))
	}
	if fn == nil {
		panic("retryriver: fn is nil")
	}
	p = defaults.Fill(p)
	p.Budget = nil
	p.Host = nil
	p.Idempotent = false // fn is taken to be so, and its errors must keep their doubt
	w := &worker[A]{policy: p, fn: fn}
	for _, option := range options {
		option(w)
	}
	return w
}

type worker[A river.JobArgs] struct {
	policy    retry.Policy
	fn        func(context.Context, string, *river.Job[A]) error
	onFailure func(context.Context, *river.Job[A], error) error // may be nil
}

func (w *worker[A]) Work(ctx context.Context, job *river.Job[A]) error {
	r := w.newRun(ctx, job.JobRow)
	shown := &river.Job[A]{JobRow: r.shownRow(), Args: job.Args}
	switch {
	case r.startsAfresh: // which is stored before any send, or a kill would bring the old state back
		return r.snooze(0)
	case r.Failure == nil:
		return r.do(func(ctx context.Context) error { return w.fn(ctx, keyOf(job.JobRow), shown) })
	case w.onFailure == nil: // it has been taken out since the failure was stored
		return r.finish(nil)
	}
	return r.finish(func(ctx context.Context, err error) error { return w.onFailure(ctx, shown, err) })
}

// Timeout is never negative, which would keep River from rescuing a killed run.
func (w *worker[A]) Timeout(*river.Job[A]) time.Duration {
	timeout := w.policy.AttemptTimeout
	if timeout > 0 && w.policy.Limiter != nil {
		return max(timeout, timeout+longestTurn) // the sum may overflow
	}
	return timeout
}

// NextRetry returns the time that Work has left in the job. River would replace a time in
// the past with a wait of its own.
//
// River's rescuer calls it too, for a run that was killed. The job is then made due when that
// run began, or when an earlier one did that was killed too. That is the only way to tell the
// next run how old its key is. The rescuer would discard a job at its limit, so the limit is
// raised, and the next run ends the job.
func (w *worker[A]) NextRetry(job *river.Job[A]) time.Time {
	if job.State == rivertype.JobStateRetryable {
		return time.Now().Add(max(time.Until(job.ScheduledAt), 0))
	}
	if job.AttemptedAt == nil {
		return time.Time{}
	}
	if job.Attempt < mostRiverAttempts {
		job.MaxAttempts = max(job.MaxAttempts, job.Attempt+1)
	}
	if historyOf(job.JobRow).wasCut {
		return job.ScheduledAt
	}
	return *job.AttemptedAt
}

// mostRiverAttempts stays below what River's column for the count can hold.
const mostRiverAttempts = 32_000
