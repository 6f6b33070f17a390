package retryriver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/redact"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

const keyLife = 24 * time.Hour // at most providers

var (
	errPanicked     = fmt.Errorf("retryriver: %w: the job panicked", retry.ErrOutcomeUnknown)
	errStillRunning = fmt.Errorf("retryriver: %w: an earlier run's request may still be running", retry.ErrOutcomeUnknown)
	errTooLate      = fmt.Errorf("retryriver: %w: not run again, since its key may be forgotten", retry.ErrOutcomeUnknown)
	errKilled       = fmt.Errorf("retryriver: %w: its last run was killed, and River's attempts are used", retry.ErrOutcomeUnknown)
)

var isCancel = retry.As[*river.JobCancelError]()

// A run is one call of a worker by River.
type run struct {
	history
	ctx    context.Context // River's
	inner  runContext      // fn's
	policy retry.Policy
	row    *rivertype.JobRow // which River reads again when the run has ended
	start  time.Time

	hasOnFailure bool
	ownsLimit    bool // the policy has a MaxElapsed of its own
}

func (w *worker[A]) newRun(ctx context.Context, row *rivertype.JobRow) *run {
	r := &run{
		history: historyOf(row), ctx: ctx, policy: w.policy, row: row, start: time.Now(),
		hasOnFailure: w.onFailure != nil, ownsLimit: w.policy.MaxElapsed > 0,
	}
	p := &r.policy
	p.Name = cmp.Or(p.Name, row.Kind)
	p.MaxElapsed = cmp.Or(p.MaxElapsed, defaultMaxElapsed)
	if p.Attempts == 0 && row.MaxAttempts != river.MaxAttemptsDefault {
		p.Attempts = row.MaxAttempts
	}
	if step.Logs(p.Logger) {
		p.Logger = p.Logger.With("job", row.ID)
	}
	return r
}

func (r *run) number() int { return r.row.Attempt + r.Uncounted }

// shownRow returns the job as fn is to see it, with the policy's count in place of River's.
func (r *run) shownRow() *rivertype.JobRow {
	row := *r.row
	row.Attempt = r.number()
	switch limit := r.policy.Attempts; {
	case r.Failure != nil:
		row.MaxAttempts = row.Attempt
	case limit == 0 || limit > math.MaxInt32:
		row.MaxAttempts = max(row.MaxAttempts, row.Attempt+1)
	default:
		row.MaxAttempts = row.Attempt + max(limit-r.Failures-1, 0)
	}
	return &row
}

// do runs fn, and returns what River is to be told.
func (r *run) do(fn func(context.Context) error) (result error) {
	if _, rescued := latestRescue(r.row); rescued && r.wasCut && r.row.Attempt > r.row.MaxAttempts {
		return r.judge(retry.Permanent(errKilled), notApplied)
	}
	turnErr := awaitTurn(r.ctx, &r.policy)
	switch {
	case r.isTooLate():
		return r.judge(retry.Permanent(errTooLate), notApplied)
	case r.ctx.Err() == context.Canceled: // a shutdown
		return r.postpone(r.ctx.Err(), 0)
	case turnErr != nil:
		return r.postpone(turnErr, longestTurn)
	}

	returned := false
	defer func() {
		if returned {
			return
		}
		// A panic goes on to River, which keeps its stack, unless River is not to count the run.
		result = r.judge(retry.Idempotent(errPanicked), maybeApplied)
		if _, isSnooze := errors.AsType[*river.JobSnoozeError](result); isSnooze {
			r.keepPanic(describePanic(recover()))
		}
	}()
	err := r.call(fn)
	returned = true
	return r.conclude(err)
}

// keyExpires returns when the key may be forgotten. It returns false if no run can have been
// applied, or if the policy's own MaxElapsed still allows a send, with an hour for a late queue.
func (r *run) keyExpires() (at time.Time, expires bool) {
	if r.Sent == nil || (r.ownsLimit && r.elapsed()-time.Hour <= r.policy.MaxElapsed) {
		return at, false
	}
	return r.Due.Add(*r.Sent + keyLife), true
}

func (r *run) isTooLate() bool {
	at, expires := r.keyExpires()
	return expires && !time.Now().Before(at)
}

// call returns fn's error, or that of a resumable step in it.
func (r *run) call(fn func(context.Context) error) error {
	ctx := r.ctx
	if r.policy.Limiter != nil && r.policy.AttemptTimeout > 0 { // River's timeout has room for the turn
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.policy.AttemptTimeout)
		defer cancel()
	}
	if at, expires := r.keyExpires(); expires && r.Failure == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, at)
		defer cancel()
	}
	r.inner.Context = ctx
	r.inner.Private = true
	err := fn(&r.inner)
	if err == nil {
		err = r.inner.stepsError()
	}
	switch {
	case errtree.IsNil(err): // River would call its methods
		return retry.Permanent(errors.New(errtree.Message(err)))
	case err != nil && ctxend.Err(ctx) == context.DeadlineExceeded:
		return step.Explain(retry.ErrAttemptTimeout, err)
	}
	return err
}

// conclude returns what River is to be told of a call of fn that has returned err.
func (r *run) conclude(err error) error {
	if err == nil {
		if r.policy.Logger == nil && r.policy.OnDone == nil {
			return nil
		}
		return r.judge(nil, notApplied)
	}
	shown := evidenceOf(err, &r.inner.Notes)
	asked, isSnooze := errors.AsType[*river.JobSnoozeError](err)
	switch cause := context.Cause(r.ctx); {
	case cause == river.ErrJobCancelledRemotely:
		return r.judge(retry.Permanent(step.Explain(cause, err)), shown.ifCutOff())
	case isSnooze:
		if r.inner.HasKeyMaybeApplied() {
			r.noteSend(r.start)
		}
		return r.postpone(err, asked.Duration)
	case isCancel(err):
		return r.judge(retry.Permanent(err), shown)
	case r.ctx.Err() == context.Canceled: // a shutdown
		r.record(shown.ifCutOff())
		return r.postpone(err, 0)
	case r.ranBefore && mayStillBeRunning(err):
		return r.judge(retry.Idempotent(step.Explain(errStillRunning, err)), maybeApplied)
	}
	return r.judge(retry.Idempotent(err), shown)
}

// record adds a run that has failed or was cut off to the state.
func (r *run) record(shown evidence) {
	r.startClock(r.start)
	switch shown {
	case maybeApplied:
		r.noteSend(r.start)
	case settled:
		r.Sent = nil
	}
}

// judge has the loop decide on a run that has ended in err, and returns what River is to be told.
func (r *run) judge(err error, shown evidence) error {
	r.record(shown)
	r.makeRoomForThrottle(err)
	r.MaybeApplied = r.maybeApplied()
	job := &step.Job{Began: r.Due, Runs: r.number() - 1, Count: r.JobCount, Unclear: shown == unclear}
	err = step.Decide(context.WithoutCancel(r.ctx), r.policy, job, err)
	if err == nil {
		return nil
	}
	r.JobCount = job.Count
	if job.Unclear && job.Count.MaybeApplied {
		r.noteSend(r.start)
	}
	if !job.Again {
		return r.fail(err)
	}
	endsInTime := r.policy.Attempts > 0 && r.policy.Attempts-r.Failures <= r.row.MaxAttempts-r.row.Attempt
	return r.retryAfter(job.Wait, err, endsInTime)
}

// makeRoomForThrottle keeps out of MaxElapsed a wait that a 429 asks for and that would pass
// it. That does no harm while no run can have been applied.
func (r *run) makeRoomForThrottle(err error) {
	if r.Sent != nil || !isThrottle(err) {
		return
	}
	const century = 100 * 365 * 24 * time.Hour // keeps the sum from overflowing
	wait := min(mark.Read(err).Wait, century)
	if left := r.policy.MaxElapsed - r.elapsed(); wait > 0 && wait >= left {
		r.LastProgress += wait + wait/10 + max(-left, 0) // the loop may wait a tenth more than was asked
	}
}

// retryAfter has River run the job again. Near River's limit it does so by a snooze, which
// River does not count, unless the policy's count ends in time.
func (r *run) retryAfter(wait time.Duration, err error, endsInTime bool) error {
	nearsLimit := r.row.MaxAttempts-r.row.Attempt <= 1 && !endsInTime
	if nearsLimit || r.row.Attempt >= mostRiverAttempts {
		r.keepUncounted(err.Error())
		return r.snooze(wait)
	}
	r.plan(wait)
	r.row.State = rivertype.JobStateRetryable
	r.row.ScheduledAt = time.Now().Add(wait)
	r.save(r.row.Attempt)
	return err
}

// keepPanic stores a panic that River does not hear of.
func (r *run) keepPanic(text string) {
	if r.Failure != nil {
		r.Failure.Text = storable(r.Failure.Text + ": " + text)
	} else {
		r.Errors[len(r.Errors)-1] = storable(text)
	}
	r.save(r.row.Attempt - 1)
}

// postpone is for a run that has ended in err, and is no attempt.
func (r *run) postpone(err error, wait time.Duration) error {
	r.log(slog.LevelInfo, "postponed", err)
	return r.snooze(wait)
}

func (r *run) snooze(wait time.Duration) error {
	r.plan(wait)
	r.save(r.row.Attempt - 1)
	return river.JobSnooze(wait)
}

func (r *run) plan(wait time.Duration) {
	if !r.Due.IsZero() {
		r.Next = time.Now().Add(wait).Sub(r.Due)
	}
}

// save takes what River's count is to be once it has stored the run.
func (r *run) save(attempt int) {
	r.Job = r.row.ID
	r.Attempt = attempt
	_ = river.MetadataSet(r.ctx, metadataKey, r.state) // it fails only outside River, where there is no next run
}

func (r *run) log(level slog.Level, message string, err error) {
	if step.Logs(r.policy.Logger) {
		r.policy.Logger.LogAttrs(r.ctx, level, message,
			slog.String("name", r.policy.Name), slog.Int("attempt", r.number()),
			slog.Any("error", redact.Error(err)), slog.Duration("elapsed", max(r.elapsed(), 0)))
	}
}
