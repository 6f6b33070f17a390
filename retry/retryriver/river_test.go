package retryriver_test

// This file tests a Worker with each feature of River that touches it.

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func testResumableSteps(t *testing.T, addr string) {
	for ending, second := range map[rivertype.JobState]*testutil.Script{
		discarded: testutil.Always(retry.Permanent(errDown)),
		completed: testutil.Fails(errDown, river.JobSnooze(0)),
	} {
		first := testutil.Fails()
		q := newQueue(t, addr, threeRuns, func(ctx context.Context, _ *river.Job[email]) error {
			river.ResumableStep(ctx, "first", nil, first.Run)
			river.ResumableStep(ctx, "second", nil, second.Run)
			return nil
		})
		q.expect(q.insert(nil), ending, map[rivertype.JobState]int{discarded: 1, completed: 3}[ending])
		testutil.Equal(t, "runs of the first step, and of OnDone", []int{first.Calls(), len(q.rec.Done)}, []int{1, 1})
		testutil.Equal(t, "OnDone heard of a success", q.rec.Done[0].Err == nil, ending == completed)
	}

	q := newQueue(t, addr, threeRuns, func(ctx context.Context, _ *river.Job[email]) error {
		river.ResumableStep(ctx, "renamed", nil, testutil.Fails().Run)
		return nil
	})
	q.expect(q.insert(&river.InsertOpts{Metadata: []byte(`{"river:resumable_step": "first"}`)}), discarded, 1)
	testutil.Says(t, q.rec.Done[0].Err, "was not found")
}

func testEndlessPanics(t *testing.T, addr string) {
	q := newQueue(t, addr, retry.Policy{Attempts: retry.Unlimited, Backoff: retry.Constant(0)}, func(_ context.Context, job *river.Job[email]) error {
		if job.Attempt < 10 {
			panic("a bug")
		}
		return nil
	})
	job := q.expect(q.insert(&river.InsertOpts{MaxAttempts: 4}), completed, 10)
	testutil.AtMost(t, "River's count", job.Attempt, 4)
	testutil.Contains(t, "the first error", job.Errors[0].Error+job.Errors[0].Trace, "a bug", "river_test.go")
	testutil.Contains(t, "metadata", string(job.Metadata), "panic: a bug", "river_test.go")
}

func testWholeTimeout(t *testing.T, addr string) {
	var turn time.Time
	p := retry.Policy{Limiter: limiterFunc(func(context.Context) error {
		time.Sleep(20 * time.Millisecond)
		turn = time.Now()
		return nil
	})}
	q := setup{config: river.Config{JobTimeout: time.Minute}}.newQueue(t, addr, p, func(ctx context.Context, _ *river.Job[email]) error {
		deadline, _ := ctx.Deadline()
		testutil.AtLeast(t, "the run's time", deadline.Sub(turn), time.Minute)
		return nil
	})
	q.expect(q.insert(nil), completed, 1)
}

func testShutdownInTheQueue(t *testing.T, addr string) {
	waiting := make(chan struct{})
	q := newQueue(t, addr, retry.Policy{Limiter: limiterFunc(func(ctx context.Context) error {
		close(waiting)
		<-ctx.Done()
		return ctx.Err()
	})}, succeeding)
	id := q.insert(nil)
	<-waiting
	testutil.OK(t, q.StopAndCancel(t.Context()))
	job := q.await(id, "it is given back", func(job *rivertype.JobRow) bool { return job.State != rivertype.JobStateRunning })
	testutil.Equal(t, "state", job.State, rivertype.JobStateAvailable)
	testutil.AtMost(t, "its wait", time.Until(job.ScheduledAt), 0)
}

func testCancelAndRetry(t *testing.T, addr string) {
	q := newQueue(t, addr, retry.Policy{Attempts: 2, Backoff: retry.Constant(0)}, failing(retry.After(time.Hour, errDown)), failing(errDown), succeeding)
	id := q.insert(nil)
	q.await(id, "it waits", waitsAfter(1))
	// A client that is running could hear of the cancel after the retry, and would cancel that run.
	testutil.OK(t, q.Stop(t.Context()))
	_, err := q.JobCancel(t.Context(), id)
	testutil.OK(t, err)
	q.exec(`UPDATE river_job SET metadata = jsonb_set(metadata, '{retrykit,due}', to_jsonb(now() - interval '2 days'))`)
	_, err = q.JobRetry(t.Context(), id)
	testutil.OK(t, err)
	q.start()
	q.expect(id, completed, 3)
}

func testFollowUp(t *testing.T, addr string) {
	q := newQueue(t, addr, threeRuns, failing(errDown), failing(errDown), succeeding, failing(errDown))
	parent := q.await(q.insert(nil), "the parent has ended", hasEnded)
	for _, metadata := range []string{string(parent.Metadata), `{"retrykit": {"due": "2020-01-01T00:00:00Z", "failures": 2, "of_policy": 2}}`} {
		child := q.await(q.insert(&river.InsertOpts{Metadata: []byte(metadata)}), "the child has ended", hasEnded)
		testutil.Equal(t, "its runs", len(child.Errors), 3)
	}
}

func testOwnMaxAttempts(t *testing.T, addr string) {
	for _, tc := range []struct{ policys, jobs, runs int }{{0, 3, 3}, {0, 1, 1}, {2, 25, 2}, {5, 2, 5}, {27, 25, 27}} {
		var last []int
		q := newQueue(t, addr, retry.Policy{Attempts: tc.policys, Backoff: retry.Constant(0)}, func(_ context.Context, job *river.Job[email]) error {
			if job.Attempt >= job.MaxAttempts {
				last = append(last, job.Attempt)
			}
			return errDown
		})
		q.expect(q.insert(&river.InsertOpts{MaxAttempts: tc.jobs}), discarded, tc.runs)
		testutil.Equal(t, "the runs that were the last", last, []int{tc.runs})
	}
}

func testRiversOtherFeatures(t *testing.T, addr string) {
	var seen []error
	wrapping := river.WorkerMiddlewareFunc(func(ctx context.Context, _ *rivertype.JobRow, doInner func(context.Context) error) error {
		err := doInner(ctx)
		if seen = append(seen, err); err != nil {
			return fmt.Errorf("middleware: %w", err)
		}
		return nil
	})
	var q *queue
	q = setup{config: river.Config{Middleware: []rivertype.Middleware{wrapping}}}.newQueue(t, addr, threeRuns,
		failing(errDown), failing(river.JobSnooze(0)),
		func(ctx context.Context, job *river.Job[email]) error {
			return pgx.BeginFunc(ctx, q.pool, func(tx pgx.Tx) error {
				if err := river.RecordOutput(ctx, "sent"); err != nil {
					return err
				}
				_, err := river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job)
				return err
			})
		})
	job := q.expect(q.insert(nil), completed, 3)
	testutil.Equal(t, "output", string(job.Output()), `"sent"`)
	testutil.Matches(t, seen[0], errDown)
	testutil.Equal(t, "the error", job.Errors[0].Error, "middleware: down")
}
