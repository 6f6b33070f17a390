package retryriver_test

// This file runs a Worker in virtual time, under a model of what River does with a job's row.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retryriver"
)

// workContext stands for River's, in which MetadataSet finds its updates.
type workContext struct {
	context.Context
	updates map[string]any
}

func (c workContext) Value(key any) any {
	if fmt.Sprint(key) == "river_metadata_updates" {
		return c.updates
	}
	return c.Context.Value(key)
}

type modelQueue struct {
	*testing.T
	worker   river.Worker[email]
	row      rivertype.JobRow
	shutDown context.CancelFunc // of the run at hand
	isKilled bool               // its process dies before the run is stored
}

func newModelQueue(t *testing.T) *modelQueue {
	return &modelQueue{T: t, row: rivertype.JobRow{ID: 1, MaxAttempts: 25, CreatedAt: time.Now(), ScheduledAt: time.Now(), Metadata: []byte("{}")}}
}

// run makes the job's next run, late by so much. downFor is how long a killed run waits for its rescue.
func (q *modelQueue) run(late, downFor time.Duration) {
	time.Sleep(max(time.Until(q.row.ScheduledAt), 0) + late)
	q.row.Attempt++
	q.row.State = rivertype.JobStateRunning
	q.row.AttemptedAt = new(time.Now())
	ctx, cancel := context.WithCancel(q.Context())
	defer cancel()
	q.shutDown = cancel
	q.isKilled = false
	work := workContext{ctx, map[string]any{}}
	job := &river.Job[email]{JobRow: new(q.row)}
	err := func() (err error) {
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("%v", value)
			}
		}()
		return q.worker.Work(work, job)
	}()

	if q.isKilled {
		time.Sleep(downFor)
		job = &river.Job[email]{JobRow: new(q.row)}
		next := q.worker.NextRetry(job)
		q.storeError(job, next, "Stuck job rescued by JobRescuer")
		return
	}
	if len(work.updates) > 0 {
		q.row.Metadata, _ = json.Marshal(work.updates)
	}
	if snooze, ok := errors.AsType[*river.JobSnoozeError](err); ok {
		q.row.Attempt--
		q.row.ScheduledAt = time.Now().Add(snooze.Duration)
	} else if err == nil {
		q.row.State = completed
	} else if job.Attempt >= job.MaxAttempts {
		q.storeError(job, q.row.ScheduledAt, err.Error())
	} else {
		q.storeError(job, q.worker.NextRetry(job), err.Error())
	}
}

func (q *modelQueue) storeError(job *river.Job[email], next time.Time, text string) {
	q.row.Errors = append(q.row.Errors, rivertype.AttemptError{At: time.Now(), Attempt: job.Attempt, Error: text})
	q.row.ScheduledAt = next
	if job.Attempt >= job.MaxAttempts {
		q.row.State = discarded
	}
}

func (q *modelQueue) hasEnded() bool { return q.row.State == completed || q.row.State == discarded }

func throttle(wait time.Duration) error {
	return &retryhttp.StatusError{StatusCode: 429, Header: http.Header{"Retry-After": {fmt.Sprint(wait.Seconds())}}}
}

// A chaos is one job whose runs each meet a fate at random.
type chaos struct {
	*modelQueue
	dice         *rand.Rand
	maybeApplied time.Time // the first such send since an operator last asked
	everApplied  bool
	failures     []error // that OnFailure has accepted
	hasFailed    bool    // OnFailure has been called
	story        []string
}

func (c *chaos) upTo(d time.Duration) time.Duration {
	return time.Duration(c.dice.Int64N(int64(d))) >> (4 * c.dice.IntN(3))
}

func (c *chaos) send(ctx context.Context, _ string, _ *river.Job[email]) error {
	if (!c.maybeApplied.IsZero() && time.Since(c.maybeApplied) > 24*time.Hour) || c.hasFailed {
		c.Errorf("a send %v after one that may have been applied, or after OnFailure: %v", time.Since(c.maybeApplied), c.story)
	}
	fates := []string{"503", "503", "opaque", "progress", "panic", "shutdown", "kill", "429", "429", "snooze", "refused", "success"}
	fate := fates[c.dice.IntN(len(fates))]
	c.story = append(c.story, fmt.Sprint(time.Since(c.row.CreatedAt).Round(time.Minute), " ", fate))
	switch fate {
	case "429":
		return throttle(c.upTo(30 * time.Hour))
	case "snooze":
		return river.JobSnooze(c.upTo(30 * time.Hour))
	case "refused":
		return &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	case "success":
		return nil
	}
	if c.maybeApplied.IsZero() {
		c.maybeApplied = time.Now()
	}
	c.everApplied = true
	switch fate {
	case "503":
		return &retryhttp.StatusError{StatusCode: 503}
	case "progress":
		return retry.Progress(errDown)
	case "panic":
		panic("a bug")
	case "shutdown":
		c.shutDown()
		return ctx.Err()
	}
	c.isKilled = fate == "kill"
	return errDown
}

func (c *chaos) onFailure(_ context.Context, _ *river.Job[email], err error) error {
	c.hasFailed = true
	switch c.dice.IntN(6) {
	case 0:
		return errDown
	case 1:
		panic("a bug")
	case 2:
		c.isKilled = true
	default:
		c.failures = append(c.failures, err)
	}
	return nil
}

func TestNoKeyIsSentStaleAndEveryFailureIsRecorded(t *testing.T) {
	endings := map[string]int{}
	for seed := range uint64(testutil.Many(20_000)) {
		synctest.Test(t, func(t *testing.T) {
			c := &chaos{modelQueue: newModelQueue(t), dice: rand.New(rand.NewPCG(seed, 0))}
			c.row.MaxAttempts = []int{25, 25, 1, 3}[c.dice.IntN(4)]
			p := retry.Policy{Attempts: []int{0, 3, 25, retry.Unlimited}[c.dice.IntN(4)]}
			c.worker = retryriver.Worker(p, c.send, retryriver.OnFailure(c.onFailure))
			for runs := 0; !c.hasEnded(); runs++ {
				if runs == 500 {
					t.Fatalf("seed %d: the job does not end: %v", seed, c.story)
				}
				if !c.hasFailed && runs > 0 && c.dice.IntN(30) == 0 { // an operator cancels it, and retries it later
					time.Sleep(max(time.Until(c.row.ScheduledAt), 0) + 48*time.Hour)
					c.row.ScheduledAt = time.Now()
					c.maybeApplied = time.Time{}
					c.story = append(c.story, "operator")
				}
				c.run(c.upTo(40*time.Hour), time.Hour+c.upTo(60*time.Hour))
			}
			if c.row.State == completed {
				endings["completed"]++
				return
			}
			testutil.Equal(t, fmt.Sprint("seed ", seed, ": failures recorded after ", c.story), len(c.failures), 1)
			testutil.Judges(t, fmt.Sprint("seed ", seed, ": unknown after ", c.story), retry.Is(retry.ErrOutcomeUnknown), c.failures[0], c.everApplied)
			endings[fmt.Sprint("unknown ", c.everApplied, ", stale ", strings.Contains(c.failures[0].Error(), "forgotten"))]++
		})
	}
	testutil.Equal(t, fmt.Sprint("kinds of ending in ", endings), len(endings), 4)
}

func TestWhichWaitsEndAJob(t *testing.T) {
	const hour = time.Hour
	down := &retryhttp.StatusError{StatusCode: 503}
	for name, tc := range map[string]struct {
		policy retry.Policy
		errs   []error // context.Canceled is a shutdown
		late   []time.Duration
		runs   int
	}{
		"a backlog, and then a 503":         {errs: []error{down}, late: []time.Duration{16 * hour, 0}, runs: 2},
		"a snooze of days, and then a 503":  {errs: []error{river.JobSnooze(72 * hour), down}, runs: 3},
		"a 429 that asks for 16 hours":      {errs: []error{throttle(16 * hour), down}, runs: 3},
		"the same after a 503":              {errs: []error{down, throttle(16 * hour)}, runs: 2},
		"a shutdown of 60 hours":            {errs: []error{context.Canceled}, late: []time.Duration{0, 60 * hour}, runs: 1},
		"a late queue after a refused dial": {errs: []error{&net.OpError{Op: "dial", Err: errDown}}, late: []time.Duration{0, 60 * hour}, runs: 2},
		"25 attempts, 3 hours apart":        {policy: retry.Policy{Attempts: 25, Backoff: retry.Constant(3 * hour)}, errs: slices.Repeat([]error{down}, 25), runs: 6},
		"a MaxElapsed of the caller's own":  {policy: retry.Policy{MaxElapsed: 72 * hour}, errs: []error{down}, late: []time.Duration{0, 60 * hour}, runs: 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			q := newModelQueue(t)
			fn := testutil.Fails(tc.errs...)
			q.worker = retryriver.Worker(tc.policy, func(ctx context.Context, _ string, _ *river.Job[email]) error {
				err := fn.Run(ctx)
				if err == context.Canceled {
					q.shutDown()
				}
				return err
			})
			for late := append(tc.late, make([]time.Duration, 30)...); !q.hasEnded(); late = late[1:] {
				q.run(late[0], 0)
			}
			testutil.Equal(t, "runs after "+name, fn.Calls(), tc.runs)
			if tc.runs <= len(tc.errs) {
				testutil.Contains(t, name, q.row.Errors[len(q.row.Errors)-1].Error, "outcome unknown")
			}
		})
	}
}
