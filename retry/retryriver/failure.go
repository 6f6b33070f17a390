package retryriver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/riverqueue/river"

	"github.com/retrykit/retrykit/retry"
)

// An Option changes what a [Worker] does.
type Option[A river.JobArgs] func(*worker[A])

// OnFailure runs fn when a job has failed for good, to record that or to undo the job's work.
// It panics if fn is nil.
//
// fn is as durable as the job. The worker first stores the failure, and from then on the
// job's own function runs no more. fn runs next, in a run of its own, and the job ends only
// once fn has returned nil. If fn fails or its process dies, it runs again, after waits that
// grow from a second to 3 hours. So fn must be safe to repeat.
//
// err has the text of the last failure, and none of its types. It matches
// [retry.ErrOutcomeUnknown] if any run may have been applied, as [Worker] describes.
//
// fn also runs for a job that is too old to send, for one whose last run was killed, and for
// one that has returned [river.JobCancel]. It does not run if an operator or River's
// ErrorHandler cancels the job, since River then gives it no further run.
func OnFailure[A river.JobArgs](fn func(ctx context.Context, job *river.Job[A], err error) error) Option[A] {
	if fn == nil {
		panic("retryriver: OnFailure: fn is nil")
	}
	return func(w *worker[A]) { w.onFailure = fn }
}

// A failure is why a job has ended, as its state holds it.
type failure struct {
	Text    string `json:"text"`
	Unknown bool   `json:"unknown,omitempty"`
	Cancels bool   `json:"cancels,omitempty"` // the job has returned JobCancel
	Tries   int    `json:"tries,omitempty"`   // runs of OnFailure that have failed
}

func (f *failure) Error() string        { return f.Text }
func (f *failure) Is(target error) bool { return f.Unknown && target == retry.ErrOutcomeUnknown }

// fail returns what River is to be told of a job that has failed for good.
func (r *run) fail(err error) error {
	if !r.hasOnFailure || context.Cause(r.ctx) == river.ErrJobCancelledRemotely {
		return r.end(err)
	}
	r.Failure = &failure{Text: storable(err.Error()), Unknown: r.maybeApplied(), Cancels: isCancel(err)}
	return r.snooze(0)
}

// end has River discard the job, or cancel it if err says so.
func (r *run) end(err error) error {
	r.state = r.ended(r.row)
	r.row.MaxAttempts = r.row.Attempt
	r.save(r.row.Attempt)
	return err
}

// finish is the run of a job whose failure has been stored. onFailure may be nil.
func (r *run) finish(onFailure func(context.Context, error) error) error {
	stored := *r.Failure
	var err error
	if onFailure != nil {
		err = r.callRecovering(func(ctx context.Context) error { return onFailure(ctx, &stored) })
	}
	asked, isSnooze := errors.AsType[*river.JobSnoozeError](err)
	switch {
	case err == nil && stored.Cancels:
		return r.end(river.JobCancel(&stored))
	case err == nil:
		return r.end(&stored)
	case isSnooze:
		return r.postpone(err, asked.Duration)
	case r.ctx.Err() == context.Canceled: // a shutdown
		return r.postpone(err, 0)
	}
	r.Failure.Tries++
	r.log(slog.LevelWarn, "OnFailure failed", err)
	// Only its text goes on, so that no JobCancel in it ends the job.
	return r.retryAfter(defaultBackoff.Delay(r.Failure.Tries, err), fmt.Errorf("retryriver: OnFailure: %s", err.Error()), false)
}

func (r *run) callRecovering(fn func(context.Context) error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = errors.New(describePanic(value))
		}
	}()
	return r.call(fn)
}

// describePanic is for a deferred function, whose stack still has the line that panicked.
func describePanic(value any) string { return fmt.Sprintf("panic: %v\n%s", value, debug.Stack()) }
