package retryriver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/redact"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

const (
	longestTurn = time.Minute    // that a run waits for the Limiter
	keyLife     = 24 * time.Hour // at most providers
)

var (
	errPanicked     = fmt.Errorf("retryriver: %w: the job panicked", retry.ErrOutcomeUnknown)
	errStillRunning = fmt.Errorf("retryriver: %w: an earlier run's request may still be running", retry.ErrOutcomeUnknown)
	errTooLate      = fmt.Errorf("retryriver: %w: not run again, since its key may be forgotten", retry.ErrOutcomeUnknown)
)

var (
	isSnooze = retry.As[*river.JobSnoozeError]()
	isCancel = retry.As[*river.JobCancelError]()

	mayStillBeRunning = retry.Where(func(e *retryhttp.StatusError) bool {
		return e.StatusCode == http.StatusConflict && !step.IsFinalConflict(e)
	})
)

// A run is one call of a worker by River.
type run struct {
	ctx       context.Context // River's
	policy    retry.Policy
	row       *rivertype.JobRow // which River reads again when the run has ended
	state     state
	ranBefore bool
}

func newRun(ctx context.Context, p retry.Policy, row *rivertype.JobRow) *run {
	r := &run{ctx: ctx, policy: p, row: row}
	r.policy.Name = cmp.Or(p.Name, row.Kind)
	if step.Logs(p.Logger) {
		r.policy.Logger = p.Logger.With("job", row.ID)
	}
	r.state, r.ranBefore = stateOf(row)
	return r
}

func (r *run) number() int { return r.row.Attempt + r.state.Uncounted }

// do runs fn, and returns what River is to be told.
func (r *run) do(fn func(context.Context) error) error {
	if r.isTooLate() {
		return r.judge(retry.Idempotent(errTooLate))
	}
	if err := r.awaitTurn(); err != nil {
		return r.postpone(err, river.JobSnooze(longestTurn))
	}
	err := r.attempt(fn)
	if err == nil && r.policy.Logger == nil && r.policy.OnDone == nil {
		return nil
	}
	r.state.Snoozed = isSnooze(err)
	switch cause := context.Cause(r.ctx); {
	case err == nil:
		return r.judge(nil)
	case cause == river.ErrJobCancelledRemotely:
		return r.judge(retry.Permanent(step.Explain(cause, err)))
	case isSnooze(err):
		return r.postpone(err, err)
	case isCancel(err):
		return r.judge(retry.Permanent(err))
	case r.ctx.Err() == context.Canceled: // a shutdown
		return r.postpone(err, river.JobSnooze(0))
	case r.ranBefore && mayStillBeRunning(err):
		err = step.Explain(errStillRunning, err)
	}
	return r.judge(retry.Idempotent(err))
}

func (r *run) isTooLate() bool {
	if r.policy.MaxElapsed == 0 || r.number() == 1 || r.state.Snoozed {
		return false
	}
	elapsed := time.Since(r.state.Due) - r.state.LastProgress
	return elapsed > keyLife && elapsed-time.Hour > r.policy.MaxElapsed
}

func (r *run) awaitTurn() error {
	if r.policy.Limiter == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.ctx, longestTurn)
	defer cancel()
	return r.policy.Limiter.Wait(ctx)
}

// attempt lets a panic through to River, which keeps its stack, once the policy has judged it.
func (r *run) attempt(fn func(context.Context) error) error {
	ctx := r.ctx
	if r.policy.Limiter != nil && r.policy.AttemptTimeout > 0 { // River's timeout has room for the turn
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.policy.AttemptTimeout)
		defer cancel()
	}
	returned := false
	defer func() {
		if !returned {
			_, _ = r.decide(retry.Idempotent(errPanicked))
		}
	}()
	err := fn(ctx)
	returned = true
	switch {
	case errtree.IsNil(err): // River would call its methods
		return retry.Permanent(errors.New(errtree.Message(err)))
	case err != nil && ctxend.Err(ctx) == context.DeadlineExceeded:
		return step.Explain(retry.ErrAttemptTimeout, err)
	}
	return err
}

// postpone returns snooze, for a run that ended in err and is no attempt.
func (r *run) postpone(err, snooze error) error {
	if step.Logs(r.policy.Logger) {
		r.policy.Logger.LogAttrs(r.ctx, slog.LevelInfo, "postponed",
			slog.String("name", r.policy.Name), slog.Int("attempt", r.number()),
			slog.Any("error", redact.Error(err)), slog.Duration("elapsed", time.Since(r.state.Due)))
	}
	r.save()
	return snooze
}

// judge returns what River is to be told of an attempt that ended in err.
func (r *run) judge(err error) error {
	job, err := r.decide(err)
	switch {
	case err == nil, job.Reason != nil, isCancel(err):
		return err
	case !job.Again:
		return river.JobCancel(err)
	case r.nearsRiversLimit():
		r.state.keepUncounted(err)
		r.save()
		return river.JobSnooze(job.Wait)
	}
	return err
}

// nearsRiversLimit reports whether the policy may outlast River's attempts. One of them
// is kept in hand, since River does not rescue a job that is killed in its last.
func (r *run) nearsRiversLimit() bool {
	left := r.row.MaxAttempts - r.row.Attempt
	fits := r.policy.Attempts > 0 && r.policy.Attempts-r.state.Failures <= left
	return left <= 1 && !fits
}

// decide has the loop judge an attempt, and leaves its decision in the job's row.
func (r *run) decide(failure error) (*step.Job, error) {
	job := &step.Job{Began: r.state.Due, Runs: r.number() - 1, Count: r.state.JobCount}
	err := step.Decide(context.WithoutCancel(r.ctx), r.policy, job, failure)
	if err == nil {
		return job, nil
	}
	if job.Again {
		r.state.JobCount = job.Count
		r.row.MaxAttempts = max(r.row.MaxAttempts, r.row.Attempt+1) // for a panic, which cannot snooze
		r.row.State = rivertype.JobStateRetryable
		r.row.ScheduledAt = time.Now().Add(job.Wait)
	} else {
		r.state = r.state.ended()
		r.row.MaxAttempts = r.row.Attempt // so River discards it, unless it is cancelled
	}
	r.save()
	return job, err
}

// save fails only outside River, where there is no next run.
func (r *run) save() { _ = river.MetadataSet(r.ctx, metadataKey, r.state) }
