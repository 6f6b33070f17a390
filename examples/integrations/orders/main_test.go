package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/dbserver"
	"github.com/retrykit/retrykit/internal/testutil/rehearsal"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retrytest"
)

func TestTheExampleOnBothDatabases(t *testing.T) {
	t.Parallel()
	for name, dsn := range map[string]func(*testing.T) string{
		"SQLite":     func(*testing.T) string { return "" },
		"PostgreSQL": func(t *testing.T) string { return dbserver.PostgresDSN(dbserver.Postgres(t).Addr) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var out strings.Builder
			testutil.OK(t, run(t.Context(), &out, dsn(t)))
			testutil.Equal(t, "output", out.String(), "orders placed: 15\norders rolled back: 5\ncharges made: 13\npaid: 13, failed: 2, unknown: 0\n")
		})
	}
}

// asShop holds a DSN and the provider's URL, in a process that is to be a server and not a test.
const asShop = "ORDERS_TEST_AS_SHOP"

func TestMain(m *testing.M) {
	if dsn, provider, ok := strings.Cut(os.Getenv(asShop), " "); ok {
		log.Fatal(serveInherited(dsn, provider))
	}
	m.Run()
}

func serveInherited(dsn, provider string) error {
	db, err := openPostgres(dsn)
	if err != nil {
		return err
	}
	s, err := newShop(db, provider, retry.Policy{MaxElapsed: time.Duration(testutil.Size(4, 20)) * time.Second})
	if err != nil {
		return err
	}
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	if err := errors.Join(err, retry.Run(context.Background(), retry.Policy{}, s.jobs.Start)); err != nil {
		return err
	}
	fmt.Fprintln(os.NewFile(4, "ready"), "ready")
	return http.Serve(listener, s)
}

// startShop starts a server process. kill sends it SIGKILL.
func startShop(t *testing.T, listener net.Listener, dsn, provider string) (kill func()) {
	socket, err := listener.(*net.TCPListener).File()
	testutil.OK(t, err)
	defer socket.Close()
	ready, tell, err := os.Pipe()
	testutil.OK(t, err)
	defer ready.Close()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), asShop+"="+dsn+" "+provider, "GORACE=halt_on_error=1")
	cmd.ExtraFiles = []*os.File{socket, tell}
	testutil.OK(t, errors.Join(cmd.Start(), tell.Close()))
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		if _ = cmd.Wait(); cmd.ProcessState.Exited() {
			t.Errorf("a server ended by itself: %v", cmd.ProcessState)
		}
	})
	t.Cleanup(kill)
	_, err = bufio.NewReader(ready).ReadString('\n')
	testutil.OK(t, err)
	return kill
}

// cutting returns an address for addr, whose connections are cut after so many bytes. Those that
// are made once calm is true are not.
func cutting(t *testing.T, addr string, least, most int64, calm *atomic.Bool) *testutil.Proxy {
	plan := testutil.RandomPlan(1, retry.Unlimited, least, most, testutil.Cut, testutil.Abort, testutil.CutRequest)
	return testutil.NewProxy(t, addr, func(n int) (testutil.Fault, int64) {
		if calm.Load() {
			return testutil.None, 0
		}
		return plan(n)
	})
}

// troubledProvider is sometimes slow, loses some replies, and is down after a quarter of the
// orders. For some orders it stays down, before it has made their charge or after.
func troubledProvider(t *testing.T, orders int) (p *provider, url string) {
	var down atomic.Bool
	p = &provider{trouble: func(charges int) bool {
		if charges == orders/4 {
			down.Store(true)
			time.AfterFunc(time.Duration(testutil.Size(1, 3))*time.Second, func() { down.Store(false) })
		}
		if testutil.IsLong() && charges%200 == 0 {
			time.Sleep(13 * time.Second) // past the job's timeout, so its retry gets a 409
		}
		if charges%20 == 0 {
			time.Sleep(time.Second / 2)
		}
		return charges%15 != 0
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var c charge
		_ = json.Unmarshal(body, &c)
		switch {
		case down.Load(), c.Cents%50 == 3:
			w.WriteHeader(http.StatusServiceUnavailable)
		case c.Cents%50 == 4:
			p.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			p.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return p, server.URL
}

func TestEveryOrderEndsAsPaidFailedOrUnknown(t *testing.T) {
	t.Parallel()
	orders := testutil.Size(200, 2000)
	postgres := dbserver.Postgres(t)
	payments, providerURL := troubledProvider(t, orders)
	db, err := openPostgres(dbserver.PostgresDSN(postgres.Addr))
	testutil.OK(t, err)
	defer db.Close()
	s, err := newShop(db, providerURL, retry.Policy{})
	testutil.OK(t, err)
	testutil.OK(t, s.migrate(t.Context()))

	var calm atomic.Bool
	toDatabase := &testutil.Proxy{Addr: postgres.Addr}
	if testutil.IsLong() { // a job whose lease is lost on its way waits for a rescue, as after a kill
		toDatabase = cutting(t, postgres.Addr, 20<<10, 200<<10, &calm)
	}
	var listeners [2]net.Listener
	var fronts [2]*testutil.Proxy
	var kills [2]func()
	start := func(i int) { kills[i] = startShop(t, listeners[i], dbserver.PostgresDSN(toDatabase.Addr), providerURL) }
	for i := range listeners {
		listeners[i] = testutil.Listen(t)
		fronts[i] = cutting(t, listeners[i].Addr().String(), 0, 2<<10, &calm)
		start(i)
	}

	var sends sync.WaitGroup
	slots := make(chan struct{}, 8)
	killed := 0
	for n := range orders {
		slots <- struct{}{}
		sends.Go(func() {
			defer func() { <-slots }()
			sendToBoth(t, fronts, n)
		})
		if testutil.IsLong() && n%100 == 50 {
			kills[killed%2]()
			start(killed % 2)
			killed++
		}
		if testutil.IsLong() && n == orders/2 {
			postgres.Crash(t)
			postgres.Start(t)
		}
	}
	sends.Wait()
	// Any cut may cost a job another wait for River's rescuer, so the queue is sure to drain only once they stop.
	calm.Store(true)

	count := func(rows string) int {
		n, err := retry.DoValue(t.Context(), retry.Policy{}, func(ctx context.Context) (n int, err error) { // the pool has had a restart
			return n, db.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+rows).Scan(&n)
		})
		testutil.OK(t, err)
		return n
	}
	unfinished, err := retry.Until(t.Context(), retry.Policy{MaxElapsed: 5 * time.Minute, Backoff: retry.Constant(100 * time.Millisecond)},
		func(unfinished int) bool { return unfinished == 0 },
		func(context.Context) (int, error) { return count("river_job WHERE finalized_at IS NULL"), nil })
	if err != nil {
		t.Fatalf("%d jobs have not ended, and %d of them are running: %v", unfinished, count("river_job WHERE state = 'running'"), err)
	}

	committed := orders * 9 / 10
	byStatus, err := s.countByStatus(t.Context())
	testutil.OK(t, err)
	testutil.Equal(t, "orders, and those that have ended", []int{count("shop_orders"), byStatus["paid"] + byStatus["failed"] + byStatus["unknown"]}, []int{committed, committed})
	testutil.AtLeast(t, "paid", byStatus["paid"], committed/2)
	testutil.AtLeast(t, "failed", byStatus["failed"], committed/20)
	testutil.AtLeast(t, "unknown", byStatus["unknown"], committed/50)
	for _, c := range payments.charged() {
		deleted, err := db.ExecContext(t.Context(), "DELETE FROM shop_orders WHERE id = $1 AND cents = $2 AND status <> 'failed'", c.Order, c.Cents)
		testutil.OK(t, err)
		if n, _ := deleted.RowsAffected(); n != 1 {
			t.Errorf("%v was charged twice, has no order, or says that it failed", c)
		}
	}
	testutil.Equal(t, "paid orders with no charge", count("shop_orders WHERE status = 'paid'"), 0)
	t.Logf("%v, and %d charges", byStatus, len(payments.charged()))
	t.Logf("%d orders, %d committed; %d kills, %d cuts in front, %d at the database; %d jobs retried, %d rescued, %d got a 409",
		orders, committed, killed, fronts[0].Faults.Load()+fronts[1].Faults.Load(), toDatabase.Faults.Load(),
		count("river_job WHERE attempt > 1"), count("river_job WHERE errors::text LIKE '%rescued%'"), count("river_job WHERE errors::text LIKE '%HTTP 409%'"))
}

// sendToBoth sends order n to each server until that has answered. Every tenth is rolled back.
func sendToBoth(t *testing.T, servers [2]*testutil.Proxy, n int) {
	o := order{Item: "book", Cents: 1 + n}
	if n%10 == 0 {
		o.Item = "unicorn"
	}
	isRefusal := retryhttp.Status(http.StatusUnprocessableEntity)
	p := retry.Policy{If: retry.Not(isRefusal), Idempotent: true, MaxElapsed: time.Minute, Backoff: retry.Constant(10 * time.Millisecond)}
	for i := range servers {
		err := retry.Run(t.Context(), p, func(ctx context.Context) error {
			return post(ctx, "http://"+servers[(n+i)%2].Addr, fmt.Sprint("order-", n), o)
		})
		if (err == nil) == (n%10 == 0) || (err != nil && !isRefusal(err)) {
			t.Errorf("order %d: %v", n, err)
		}
	}
}

func TestTheChargeRehearsesClean(t *testing.T) {
	defer func() { client.Transport = nil }()
	rehearsal.Clean(t, func(ctx context.Context, s *retrytest.Stage) (int, error) {
		client.Transport = s.Client(&provider{trouble: func(int) bool { return true }}).Transport
		return 0, retry.Run(ctx, retry.Policy{Idempotent: true}, func(ctx context.Context) error { // as its job is run
			return post(ctx, "https://provider.test/charges", "key", charge{"order", 500})
		})
	})
}
