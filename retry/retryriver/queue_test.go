package retryriver_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/dbserver"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryriver"
)

type email struct {
	To string `json:"to"`
}

func (email) Kind() string { return "email" }

// A queue is real River on a schema of its own, with one worker.
type queue struct {
	*testing.T
	*river.Client[pgx.Tx]
	rec     *testutil.Recorder
	pool    *pgxpool.Pool
	workers *river.Workers
	config  river.Config

	mu   sync.Mutex
	keys []string // of each run
}

// A step is what a job does in one run.
type step func(context.Context, *river.Job[email]) error

func failing(err error) step { return func(context.Context, *river.Job[email]) error { return err } }

var succeeding = failing(nil)

// newQueue starts a queue whose runs take each step in turn. The last repeats.
func newQueue(t *testing.T, addr string, p retry.Policy, steps ...step) *queue {
	return setup{}.newQueue(t, addr, p, steps...)
}

// A setup is what a queue has beyond a policy.
type setup struct {
	options []retryriver.Option[email]
	config  river.Config
}

func (s setup) newQueue(t *testing.T, addr string, p retry.Policy, steps ...step) *queue {
	schema := "s" + strings.ToLower(rand.Text()[:10])
	pool, err := pgxpool.New(t.Context(), dbserver.PostgresDSN(addr)+"&search_path="+schema)
	testutil.OK(t, err)
	t.Cleanup(pool.Close)
	q := &queue{T: t, pool: pool, workers: river.NewWorkers(), rec: testutil.Record(&p), config: s.config}
	q.exec("CREATE SCHEMA " + schema)
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	testutil.OK(t, err)
	_, err = migrator.Migrate(t.Context(), rivermigrate.DirectionUp, nil)
	testutil.OK(t, err)

	river.AddWorker(q.workers, retryriver.Worker(p, func(ctx context.Context, key string, job *river.Job[email]) error {
		q.mu.Lock()
		q.keys = append(q.keys, key)
		next := steps[min(len(q.keys), len(steps))-1]
		q.mu.Unlock()
		return next(ctx, job)
	}, s.options...))
	q.start()
	return q
}

func (q *queue) start() {
	client, err := river.NewClient(riverpgxv5.New(q.pool), &river.Config{
		Workers: q.workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 4}},
		FetchCooldown: time.Millisecond, FetchPollInterval: 10 * time.Millisecond, Logger: slog.New(slog.DiscardHandler),
		JobTimeout: q.config.JobTimeout, ErrorHandler: q.config.ErrorHandler, Middleware: q.config.Middleware,
	})
	testutil.OK(q, err)
	testutil.OK(q, client.Start(context.Background()))
	q.Cleanup(func() { _ = client.StopAndCancel(context.Background()) })
	q.Client = client
}

func (q *queue) exec(sql string, args ...any) {
	_, err := q.pool.Exec(q.Context(), sql, args...)
	testutil.OK(q, err)
}

func (q *queue) insert(opts *river.InsertOpts) int64 {
	inserted, err := q.Insert(q.Context(), email{"ann@example.com"}, opts)
	testutil.OK(q, err)
	return inserted.Job.ID
}

func (q *queue) await(id int64, what string, holds func(*rivertype.JobRow) bool) (job *rivertype.JobRow) {
	q.Helper()
	testutil.Eventually(q, what, func() bool {
		var err error
		job, err = q.JobGet(q.Context(), id)
		testutil.OK(q, err)
		return holds(job)
	})
	return job
}

func hasEnded(job *rivertype.JobRow) bool { return job.FinalizedAt != nil }

// expect fails unless the job ends in a state, after so many runs that all had one key.
func (q *queue) expect(id int64, state rivertype.JobState, runs int) *rivertype.JobRow {
	q.Helper()
	job := q.await(id, "the job has ended", hasEnded)
	testutil.OK(q, q.Stop(q.Context()))
	testutil.Equal(q, "state", job.State, state)
	testutil.Equal(q, "runs", len(q.keys), runs)
	for _, key := range q.keys {
		testutil.Equal(q, "key", key, q.keys[0])
	}
	return job
}

// travel moves a waiting job's times back, as if d had passed.
func (q *queue) travel(id int64, d time.Duration) {
	q.exec(`UPDATE river_job SET state = 'available', scheduled_at = scheduled_at - $2::interval,
		metadata = coalesce(jsonb_set(metadata, '{retrykit,due}', to_jsonb((metadata #>> '{retrykit,due}')::timestamptz - $2::interval)), metadata)
		WHERE id = $1`, id, d)
}

func waitsAfter(runs int) func(*rivertype.JobRow) bool {
	return func(job *rivertype.JobRow) bool {
		return hasEnded(job) || (len(job.Errors) >= runs && job.State != rivertype.JobStateRunning)
	}
}

// awaitRescue waits until the job has so many errors, and then makes it available sooner than River's scheduler would.
func (q *queue) awaitRescue(id int64, errors int) {
	q.await(id, "it is rescued", func(job *rivertype.JobRow) bool { return len(job.Errors) >= errors })
	q.exec("UPDATE river_job SET state = 'available' WHERE state = 'retryable'")
}
