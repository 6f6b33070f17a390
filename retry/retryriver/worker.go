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
// An error that is not retried cancels the job, and a limit discards it. River keeps
// the job and its errors either way, and a job that an operator then retries starts
// its limits afresh. [river.JobSnooze] and [river.JobCancel] pass through. Neither a
// snooze nor a shutdown costs an attempt.
//
// # The policy
//
// The zero policy retries any error for 15 hours, with waits that grow from a second
// to 3 hours. That outlasts most outages, but not the day for which providers
// commonly keep a key. If Attempts is set, a zero MaxElapsed is no limit.
//
//   - Name defaults to the job's kind, and the log has the key job, with its ID.
//   - AttemptTimeout bounds a run. Zero leaves that to River's JobTimeout.
//   - MaxElapsed counts from when the job was first due, or from its rescue if its
//     first run was killed. A retry that the queue is late with still runs, unless that
//     is both an hour past the limit and a day from the start: the key may be forgotten.
//   - A zero MaxRetryAfter obeys any wait.
//   - A run that gets no turn from the Limiter within a minute is snoozed.
//   - Budget does not apply, since a retry that it refused would be a lost job. The
//     queue's MaxWorkers bounds the load.
//   - OnRetry runs for each retry, and OnDone when the job has ended. A killed run
//     tells neither, and counts only towards River's limit.
//
// River's MaxAttempts does not cut the policy short. Retries beyond it are snoozes, and
// the errors of the latest are in the job's metadata, under "retrykit".
func Worker[A river.JobArgs](p retry.Policy,
	fn func(ctx context.Context, key string, job *river.Job[A]) error,
) river.Worker[A] {
	if err := p.Validate(); err != nil {
		panic(fmt.Errorf("retryriver: %w", err))
	}
	if fn == nil {
		panic("retryriver: fn is nil")
	}
	if p.Attempts == 0 && p.MaxElapsed == 0 {
		p.MaxElapsed = defaultMaxElapsed
	}
	defaults.Fill(&p)
	p.Budget = nil
	p.Host = nil
	return &worker[A]{policy: p, fn: fn}
}

type worker[A river.JobArgs] struct {
	river.WorkerDefaults[A]
	policy retry.Policy
	fn     func(context.Context, string, *river.Job[A]) error
}

func (w *worker[A]) Work(ctx context.Context, job *river.Job[A]) error {
	r := newRun(ctx, w.policy, job.JobRow)
	return r.do(func(ctx context.Context) error {
		row := *job.JobRow
		row.Attempt = r.number()
		return w.fn(ctx, keyOf(&row), &river.Job[A]{JobRow: &row, Args: job.Args})
	})
}

// Timeout is never negative, which would keep River from rescuing a killed run.
func (w *worker[A]) Timeout(*river.Job[A]) time.Duration {
	timeout := w.policy.AttemptTimeout
	if timeout > 0 && w.policy.Limiter != nil {
		return max(timeout, timeout+longestTurn) // the sum may overflow
	}
	return timeout
}

// NextRetry returns the time that Work has left in the job, or a backoff if River has
// rescued it. River would replace a time in the past with a wait of its own.
func (w *worker[A]) NextRetry(job *river.Job[A]) time.Time {
	if job.State != rivertype.JobStateRetryable {
		return time.Now().Add(max(w.policy.Backoff.Delay(job.Attempt, retry.ErrOutcomeUnknown), 0))
	}
	return time.Now().Add(max(time.Until(job.ScheduledAt), 0))
}
