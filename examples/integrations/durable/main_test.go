//go:build long

package main

import (
	"bufio"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/dbserver"
	"github.com/retrykit/retrykit/retry"
)

const asWorker = "DURABLE_TEST_AS_WORKER"

func TestMain(m *testing.M) {
	if os.Getenv(asWorker) != "" {
		main()
		return
	}
	m.Run()
}

// startWorker runs this program in a process of its own, and waits until it works.
func startWorker(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), asWorker+"=1"), os.Stderr
	out, err := cmd.StdoutPipe()
	testutil.OK(t, err)
	testutil.OK(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if lines.Text() == "working" {
			return cmd
		}
	}
	t.Fatal("the worker did not start")
	return nil
}

// receiver answers each key at each path with that path's statuses in turn.
type receiver struct {
	mu       sync.Mutex
	arrivals map[[2]string][]time.Time
}

var statuses = map[string][]int{
	"/flaky":     {503, 503, 200},
	"/throttled": {429, 200},
	"/gone":      {503, 410},
	"/broken":    {500, 500, 500, 500, 200},
}

func (rc *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	key := [2]string{r.URL.Path, r.Header.Get("Idempotency-Key")}
	status := statuses[r.URL.Path][len(rc.arrivals[key])]
	rc.arrivals[key] = append(rc.arrivals[key], time.Now())
	if status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "4")
	}
	if r.URL.Path == "/flaky" { // "not now" must not stop a job queue
		w.Header().Set("Retries-Exhausted", "true")
	}
	w.WriteHeader(status)
}

type job struct {
	State           string
	Attempt, Errors int
	Workers         int
}

func (j job) ended() bool {
	return slices.Contains([]string{"completed", "cancelled", "discarded"}, j.State)
}

// lockWhen waits until every job is as wanted, and returns them locked, so that
// no worker can begin an attempt until unlock is called.
func lockWhen(t *testing.T, db *pgx.Conn, wanted func(job) bool) (jobs []job, unlock func()) {
	const query = `SELECT state, attempt, COALESCE(cardinality(errors), 0), (SELECT COUNT(DISTINCT w) FROM unnest(attempted_by) w)
		FROM river_job ORDER BY id FOR UPDATE`
	unlock = func() { _, _ = db.Exec(t.Context(), "ROLLBACK") }
	poll := retry.Policy{
		Backoff: retry.Constant(20 * time.Millisecond), MaxElapsed: time.Minute,
		OnRetry: func(context.Context, retry.Event) { unlock() },
	}
	allWanted := func(jobs []job) bool { return !slices.ContainsFunc(jobs, func(j job) bool { return !wanted(j) }) }
	jobs, err := retry.Until(t.Context(), poll, allWanted, func(ctx context.Context) ([]job, error) {
		if _, err := db.Exec(ctx, "BEGIN"); err != nil {
			return nil, err
		}
		rows, _ := db.Query(ctx, query)
		return pgx.CollectRows(rows, pgx.RowToStructByPos[job])
	})
	if err != nil {
		t.Fatalf("%v: %+v", err, jobs)
	}
	return jobs, unlock
}

func TestJobsOutliveAWorkerThatIsKilled(t *testing.T) {
	dsn := dbserver.PostgresDSN(dbserver.Postgres(t).Addr)
	db, err := pgx.Connect(t.Context(), dsn)
	testutil.OK(t, err)
	defer db.Close(t.Context())
	rc := &receiver{arrivals: map[[2]string][]time.Time{}}
	server := httptest.NewServer(rc)
	defer server.Close()
	urls := []string{server.URL + "/flaky", server.URL + "/throttled", server.URL + "/gone", server.URL + "/broken"}

	first := startWorker(t, append([]string{"-postgres", dsn}, urls...)...)
	_, unlock := lockWhen(t, db, func(j job) bool { return j.Attempt > 0 && j.State != "running" })
	startWorker(t, "-postgres", dsn)
	testutil.OK(t, first.Process.Kill())
	testutil.Equal(t, "the first worker's end", first.Wait().Error(), "signal: killed")
	unlock()

	jobs, _ := lockWhen(t, db, job.ended)
	testutil.Equal(t, "workers that tried the throttled job", jobs[1].Workers, 2)
	for i, want := range []job{
		{State: "completed", Attempt: 3, Errors: 2},
		{State: "completed", Attempt: 2, Errors: 1},
		{State: "cancelled", Attempt: 2, Errors: 2}, // If refuses 410
		{State: "discarded", Attempt: 4, Errors: 4}, // the rule's limit
	} {
		want.Workers = jobs[i].Workers
		testutil.Equal(t, urls[i], jobs[i], want)

		calls := 0
		err := retry.Run(t.Context(), policy, func(ctx context.Context) error {
			calls++
			return webhook{urls[i]}.deliver(ctx, "in-process")
		})
		testutil.Equal(t, "the same policy in process: attempts", calls, want.Attempt)
		testutil.Equal(t, "the same policy in process: success", err == nil, want.State == "completed")
	}

	server.Close()
	if at := rc.arrivals[[2]string{"/throttled", "2"}]; at[1].Sub(at[0]) < 4*time.Second {
		t.Errorf("Retry-After was 4 s, and the retry came after %v", at[1].Sub(at[0]))
	}
}

func TestRedirectsLongWaitsShutdownsAndSimultaneousStarts(t *testing.T) {
	dsn := dbserver.PostgresDSN(dbserver.Postgres(t).Addr)
	pool, err := pgxpool.New(t.Context(), dsn)
	testutil.OK(t, err)
	defer pool.Close()
	var starts sync.WaitGroup
	for range 4 {
		starts.Go(func() { testutil.Equal(t, "migration", migrate(t.Context(), pool), nil) })
	}
	starts.Wait()

	mux, hanging := http.NewServeMux(), make(chan struct{}, 1)
	mux.HandleFunc("/ok", func(http.ResponseWriter, *http.Request) {})
	mux.Handle("/301", http.RedirectHandler("/ok", http.StatusMovedPermanently))
	mux.Handle("/308", http.RedirectHandler("/ok", http.StatusPermanentRedirect))
	mux.HandleFunc("/next-year", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "31536000")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	mux.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) { hanging <- struct{}{}; <-r.Context().Done() })
	server := httptest.NewServer(mux)
	defer server.Close()

	worker := startWorker(t, "-postgres", dsn, server.URL+"/301", server.URL+"/308", server.URL+"/next-year", server.URL+"/hang")
	<-hanging
	testutil.Eventually(t, "three jobs have ended", func() bool {
		var ended int
		testutil.OK(t, pool.QueryRow(t.Context(), "SELECT COUNT(finalized_at) FROM river_job").Scan(&ended))
		return ended == 3
	})
	testutil.OK(t, worker.Process.Signal(os.Interrupt))
	testutil.OK(t, worker.Wait())

	rows, _ := pool.Query(t.Context(), "SELECT state || ' ' || attempt FROM river_job ORDER BY id")
	states, err := pgx.CollectRows(rows, pgx.RowTo[string])
	testutil.OK(t, err)
	testutil.Equal(t, "states and attempts", states, []string{"cancelled 1", "completed 1", "discarded 1", "available 0"})
}
