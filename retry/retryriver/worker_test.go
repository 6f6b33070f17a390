package retryriver_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/dbserver"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retryriver"
)

const (
	completed = rivertype.JobStateCompleted
	cancelled = rivertype.JobStateCancelled
	discarded = rivertype.JobStateDiscarded
)

var (
	errDown    = errors.New("down")
	errRefused = errors.New("refused")

	threeRuns = retry.Policy{Attempts: 3, If: retry.Is(errDown, retry.ErrAttemptTimeout), Backoff: retry.Constant(0)}
)

func hanging(ctx context.Context, _ *river.Job[email]) error {
	<-ctx.Done()
	return errors.New("interrupted")
}

// conflicting gets a 409 from a real server.
func conflicting(key string, header ...string) step {
	return func(ctx context.Context, _ *river.Job[email]) error {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if len(header) > 0 {
				w.Header().Set(header[0], header[1])
			}
			w.WriteHeader(http.StatusConflict)
		}))
		defer server.Close()
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, nil)
		req.Header.Set("Idempotency-Key", key)
		resp, err := server.Client().Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return retryhttp.CheckStatus(resp)
	}
}

type fragileError struct{ text string }

func (e *fragileError) Error() string { return e.text }

func TestOnRiver(t *testing.T) {
	addr := dbserver.Postgres(t).Addr
	for name, test := range map[string]func(*testing.T, string){
		"how a job ends":                                testHowAJobEnds,
		"keys differ between jobs and databases":        testKeysDiffer,
		"hooks and the log":                             testHooksAndLog,
		"a shutdown costs no attempt":                   testShutdown,
		"a remote cancel":                               testRemoteCancel,
		"River's limit does not cut it short":           testRiversLimit,
		"the zero policy lasts 12 to 24 hours":          testZeroPolicy,
		"time in a backlog is free":                     testMaxElapsed,
		"a retry after its key's life":                  testTooLate,
		"an operator's retry starts afresh":             testOperatorsRetry,
		"the Limiter's time is not the run's":           testLimiter,
		"OnFailure":                                     testOnFailure,
		"OnFailure after a killed last run":             testOnFailureAfterAKill,
		"a key that went stale while its run was dead":  testStaleAfterAKill,
		"resumable steps":                               testResumableSteps,
		"panics do not raise River's count for ever":    testEndlessPanics,
		"a run has its whole JobTimeout after its turn": testWholeTimeout,
		"a shutdown during the wait for a turn":         testShutdownInTheQueue,
		"an operator's cancel, and a retry days later":  testCancelAndRetry,
		"a follow-up job has its own count":             testFollowUp,
		"a job's own MaxAttempts":                       testOwnMaxAttempts,
		"middleware, output and JobCompleteTx":          testRiversOtherFeatures,
		"jobs that version 1 stored":                    testVersion1Rows,
		"a killed run":                                  testRescue,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, addr)
		})
	}
}

func testHowAJobEnds(t *testing.T, addr string) {
	down := failing(errDown)
	snoozing := failing(fmt.Errorf("later: %w", river.JobSnooze(0)))
	panicking := func(context.Context, *river.Job[email]) error { panic("a bug") }
	timed, ruled, budgeted, impatient := threeRuns, threeRuns, threeRuns, threeRuns
	timed.AttemptTimeout = 20 * time.Millisecond
	ruled.Attempts = 10
	ruled.If = nil
	ruled.Rules = []retry.Rule{{If: retry.Is(errRefused), Attempts: 2}}
	budgeted.Budget = &retry.Budget{Burst: 1, PerSecond: -1}
	impatient.MaxRetryAfter = time.Second
	for name, tc := range map[string]struct {
		policy       retry.Policy
		steps        []step
		state        rivertype.JobState
		runs, errors int
		says         string
	}{
		"a success":              {threeRuns, []step{succeeding}, completed, 1, 0, ""},
		"a limit":                {threeRuns, []step{down}, discarded, 3, 3, "gave up after 3 attempts (attempt limit): down"},
		"a refusal":              {threeRuns, []step{down, failing(errRefused)}, discarded, 2, 2, "refused"},
		"Permanent":              {threeRuns, []step{failing(retry.Permanent(errDown))}, discarded, 1, 1, "down"},
		"a nil pointer":          {threeRuns, []step{failing((*fragileError)(nil))}, discarded, 1, 1, "fragileError"},
		"JobCancel":              {threeRuns, []step{failing(river.JobCancel(errDown))}, cancelled, 1, 1, "down"},
		"JobSnooze":              {threeRuns, []step{snoozing, down, snoozing, snoozing, down, succeeding}, completed, 6, 2, "down"},
		"Progress":               {threeRuns, []step{down, down, failing(retry.Progress(errDown)), down, succeeding}, completed, 5, 4, "down"},
		"a panic":                {threeRuns, []step{panicking}, discarded, 3, 3, "a bug"},
		"an unknown outcome":     {threeRuns, []step{failing(retry.ErrOutcomeUnknown), failing(errRefused)}, discarded, 2, 2, "outcome unknown"},
		"a later 409":            {threeRuns, []step{down, conflicting("1"), succeeding}, completed, 3, 2, "409"},
		"a 409 after a snooze":   {threeRuns, []step{snoozing, conflicting("1"), succeeding}, completed, 3, 1, "409"},
		"a first 409":            {threeRuns, []step{conflicting("1")}, discarded, 1, 1, "409"},
		"a 409 with no key":      {threeRuns, []step{down, conflicting("")}, discarded, 2, 2, "409"},
		"a 409 that is final":    {threeRuns, []step{down, conflicting("1", "X-Should-Retry", "false")}, discarded, 2, 2, "409"},
		"AttemptTimeout":         {timed, []step{hanging}, discarded, 3, 3, "attempt timed out"},
		"a rule counts its own":  {ruled, []step{down, down, failing(errRefused), down, failing(errRefused)}, discarded, 5, 5, "attempt limit"},
		"a Budget loses nothing": {budgeted, []step{down, down, succeeding}, completed, 3, 2, "down"},
		"MaxRetryAfter":          {impatient, []step{failing(retry.After(time.Hour, errDown))}, discarded, 1, 1, "wait too long"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := newQueue(t, addr, tc.policy, tc.steps...)
			job := q.expect(q.insert(nil), tc.state, tc.runs)
			testutil.Equal(t, "errors", len(job.Errors), tc.errors)
			testutil.Equal(t, "calls of OnDone", len(q.rec.Done), 1)
			testutil.Equal(t, "log records", len(q.rec.Lines()), tc.runs)
			if len(job.Errors) > 0 {
				testutil.Contains(t, "the last error", job.Errors[len(job.Errors)-1].Error, tc.says)
			}
		})
	}
}

func testKeysDiffer(t *testing.T, addr string) {
	keys := map[string]bool{}
	for range 2 {
		q := newQueue(t, addr, threeRuns, succeeding)
		for want := range int64(2) {
			id := q.insert(nil)
			testutil.Equal(t, "ID", id, want+1)
			q.await(id, "it has ended", hasEnded)
		}
		testutil.OK(t, q.Stop(t.Context()))
		for _, key := range q.keys {
			keys[key] = true
		}
	}
	testutil.Equal(t, "keys", len(keys), 4)
}

func testHooksAndLog(t *testing.T, addr string) {
	const wait = 300 * time.Millisecond
	q := newQueue(t, addr, threeRuns, failing(retry.After(wait, errDown)), failing(errDown), succeeding)
	job := q.expect(q.insert(nil), completed, 3)
	if gap := job.Errors[1].At.Sub(job.Errors[0].At); gap < wait {
		t.Errorf("the retry came after %v", gap)
	}
	var attempts []int
	for _, e := range append(q.rec.Retries, q.rec.Done...) {
		attempts = append(attempts, e.Attempt)
	}
	testutil.Equal(t, "the attempts that the hooks were told of", attempts, []int{1, 2, 3})
	testutil.Contains(t, "log", q.rec.Log(), "msg=retrying job=1 name=email attempt=2 error=down", "msg=succeeded job=1 name=email attempt=3")
}

// announcing tells of the start of a run that then hangs.
func announcing(started chan<- struct{}) step {
	return func(ctx context.Context, job *river.Job[email]) error {
		close(started)
		return hanging(ctx, job)
	}
}

func testShutdown(t *testing.T, addr string) {
	started := make(chan struct{})
	q := newQueue(t, addr, retry.Policy{Attempts: 1}, announcing(started), succeeding)
	id := q.insert(&river.InsertOpts{MaxAttempts: 1})
	<-started
	testutil.OK(t, q.StopAndCancel(t.Context()))
	q.start()
	testutil.Equal(t, "River's count", q.expect(id, completed, 2).Attempt, 1)
	testutil.Equal(t, "calls of OnDone", len(q.rec.Done), 1)
}

func testRemoteCancel(t *testing.T, addr string) {
	started := make(chan struct{})
	q := newQueue(t, addr, retry.Policy{}, announcing(started))
	id := q.insert(nil)
	<-started
	_, err := q.JobCancel(t.Context(), id)
	testutil.OK(t, err)
	q.expect(id, cancelled, 1)
	testutil.Matches(t, q.rec.Done[0].Err, river.ErrJobCancelledRemotely)
}

func testRiversLimit(t *testing.T, addr string) {
	for _, limit := range []int{1, 3, 6} {
		var numbers []int
		q := newQueue(t, addr, retry.Policy{Attempts: 6, Backoff: retry.Constant(0)}, func(ctx context.Context, job *river.Job[email]) error {
			numbers = append(numbers, job.Attempt)
			stored, err := river.ClientFromContext[pgx.Tx](ctx).JobGet(ctx, job.ID)
			if err == nil && limit > 1 && job.Attempt < 6 && stored.Attempt >= stored.MaxAttempts {
				t.Errorf("River would not rescue run %d, under a limit of %d", job.Attempt, limit)
			}
			return fmt.Errorf("failure %d", job.Attempt)
		})
		job := q.expect(q.insert(&river.InsertOpts{MaxAttempts: limit}), discarded, 6)
		testutil.Equal(t, "numbers", numbers, []int{1, 2, 3, 4, 5, 6})
		testutil.Contains(t, "the job", fmt.Sprint(job.Errors, string(job.Metadata)), "failure 1", "failure 3", "failure 5", "failure 6")
	}

	q := newQueue(t, addr, threeRuns, func(context.Context, *river.Job[email]) error { panic("a bug") })
	q.expect(q.insert(&river.InsertOpts{MaxAttempts: 1}), discarded, 3)
}

func testZeroPolicy(t *testing.T, addr string) {
	q := newQueue(t, addr, retry.Policy{}, failing(errDown))
	id := q.insert(nil)
	job := q.await(id, "it waits", waitsAfter(1))
	for !hasEnded(job) {
		q.travel(id, max(time.Until(job.ScheduledAt), 0))
		job = q.await(id, "it waits", waitsAfter(len(job.Errors)+1))
	}
	q.expect(id, discarded, len(job.Errors))
	done := q.rec.Done[0]
	if done.Reason != retry.ErrMaxElapsed || done.Elapsed < 12*time.Hour || done.Elapsed > 24*time.Hour {
		t.Errorf("%v after %v", done.Reason, done.Elapsed)
	}
}

func testMaxElapsed(t *testing.T, addr string) {
	p := retry.Policy{MaxElapsed: time.Hour, Backoff: retry.Constant(0)}
	q := newQueue(t, addr, p, failing(errDown), succeeding)
	id := q.insert(&river.InsertOpts{ScheduledAt: time.Now().Add(time.Hour)})
	q.exec("UPDATE river_job SET state = 'available', scheduled_at = now() - interval '3 days'")
	q.expect(id, completed, 2)

	q = newQueue(t, addr, p, failing(errDown), succeeding)
	id = q.insert(&river.InsertOpts{ScheduledAt: time.Now().Add(time.Hour)})
	q.exec("UPDATE river_job SET state = 'available', scheduled_at = now(), created_at = now() - interval '3 days'")
	q.expect(id, completed, 2)
}

func testTooLate(t *testing.T, addr string) {
	for late, runs := range map[time.Duration]int{23 * time.Hour: 2, 25 * time.Hour: 1} {
		q := newQueue(t, addr, retry.Policy{Backoff: retry.Constant(time.Hour)}, failing(errDown), succeeding)
		id := q.insert(nil)
		q.await(id, "it waits", waitsAfter(1))
		q.travel(id, late)
		q.expect(id, map[int]rivertype.JobState{1: discarded, 2: completed}[runs], runs)
	}
}

func testOperatorsRetry(t *testing.T, addr string) {
	q := newQueue(t, addr, threeRuns, failing(errDown))
	id := q.insert(nil)
	q.await(id, "it has ended", hasEnded)
	_, err := q.JobRetry(t.Context(), id)
	testutil.OK(t, err)
	q.expect(id, discarded, 6)
}

type limiterFunc func(context.Context) error

func (f limiterFunc) Wait(ctx context.Context) error { return f(ctx) }

func testLimiter(t *testing.T, addr string) {
	var turn time.Time
	p := retry.Policy{AttemptTimeout: time.Hour, Limiter: limiterFunc(func(context.Context) error {
		if turn.IsZero() {
			turn = time.Now()
			return errRefused
		}
		turn = time.Now()
		return nil
	})}
	q := newQueue(t, addr, p, func(ctx context.Context, _ *river.Job[email]) error {
		deadline, _ := ctx.Deadline()
		if deadline.Before(turn.Add(time.Hour)) || time.Until(deadline) > time.Hour {
			t.Errorf("the run has %v from its turn", deadline.Sub(turn))
		}
		return nil
	})
	id := q.insert(nil)
	q.await(id, "it is snoozed", func(job *rivertype.JobRow) bool { return job.State == rivertype.JobStateScheduled })
	q.travel(id, time.Minute)
	testutil.Equal(t, "River's count", q.expect(id, completed, 1).Attempt, 1)
}

// River's rescuer first looks when its client becomes the leader.
func testRescue(t *testing.T, addr string) {
	q := newQueue(t, addr, threeRuns, conflicting("1"), succeeding)
	testutil.OK(t, q.Stop(t.Context()))
	id := q.insert(nil)
	q.exec("UPDATE river_job SET state = 'running', attempt = 1, attempted_at = now() - interval '2 hours'")
	q.start()
	job := q.await(id, "it is rescued", waitsAfter(1))
	if wait := time.Until(job.ScheduledAt); wait > 0 {
		t.Errorf("it waits for %v, and the policy has no backoff", wait)
	}
	q.exec("UPDATE river_job SET state = 'available' WHERE state = 'retryable'") // sooner than River's scheduler
	q.expect(id, completed, 2)
}

func TestAnInvalidPolicyIsAPanic(t *testing.T) {
	defer func() {
		err, _ := recover().(error)
		testutil.Matches(t, err, retry.ErrInvalidPolicy)
	}()
	retryriver.Worker(retry.Policy{Attempts: -1}, func(context.Context, string, *river.Job[email]) error { return nil })
}
