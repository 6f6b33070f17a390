package services

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/daemon"
	"github.com/retrykit/retrykit/internal/testutil/dbserver"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// asShop holds a DSN, in a process that is to be a server and not a test.
const asShop = "SERVICES_TEST_AS_SHOP"

func TestMain(m *testing.M) {
	if dsn := os.Getenv(asShop); dsn != "" {
		log.Fatal(runShop(dsn))
	}
	m.Run()
}

// runShop serves payments on the listener that it has inherited.
func runShop(dsn string) error {
	db, err := sql.Open("pgx", dsn)
	if err != nil {
		return err
	}
	db.SetMaxIdleConns(callers)
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	if err != nil {
		return err
	}
	tl := newTill(db)
	fmt.Println("ready")
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		charge, err := tl.pay(r.Context(), retry.Policy{}, r.Header.Get("Idempotency-Key"))
		if err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintf(w, "%300d", charge) // long enough for many cuts to fall in the body
	}))
}

// startShop starts a server process. kill sends it SIGKILL.
func startShop(t *testing.T, listener net.Listener, dsn string) (kill func()) {
	file, err := listener.(*net.TCPListener).File()
	testutil.OK(t, err)
	defer file.Close()
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.ExtraFiles, cmd.Stderr = append(os.Environ(), asShop+"="+dsn), []*os.File{file}, os.Stderr
	out, err := cmd.StdoutPipe()
	testutil.OK(t, err)
	testutil.OK(t, cmd.Start())
	kill = func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
	t.Cleanup(kill)
	_, err = bufio.NewReader(out).ReadString('\n')
	testutil.OK(t, err)
	return kill
}

func TestTwoProcessesChargeEachPaymentOnceThoughOneIsKilledAgainAndAgain(t *testing.T) {
	t.Parallel()
	payments := testutil.Size(2000, 10_000)
	postgres := dbserver.Postgres(t)
	tl, dsn := openTill(t, postgres), dbserver.PostgresDSN(postgres.Addr)
	steady, doomed, nginx := testutil.Listen(t), testutil.Listen(t), daemon.New(t)
	startShop(t, steady, dsn)
	kill, kills := startShop(t, doomed, dsn), 0
	nginx.ServeNginx(t, fmt.Sprintf(`upstream shops { server %s max_fails=0; server %s max_fails=0; keepalive 16; }
		server { listen %s; location / { proxy_pass http://shops; proxy_http_version 1.1; proxy_set_header Connection ""; } }`,
		steady.Addr(), doomed.Addr(), nginx.Addr))
	proxy := testutil.NewProxy(t, nginx.Addr, testutil.RandomPlan(1, retry.Unlimited, 0, 8<<10, testutil.Cut, testutil.Abort, testutil.CutRequest))

	var badGateways atomic.Int64
	base := &http.Transport{MaxIdleConnsPerHost: callers}
	defer base.CloseIdleConnections()
	client := &http.Client{Transport: &retryhttp.Transport{Base: base, Buffer: 1 << 10, Policy: retry.Policy{
		Backoff: retry.Exponential{Base: time.Millisecond},
		OnRetry: func(_ context.Context, e retry.Event) {
			if retryhttp.Status(http.StatusBadGateway)(e.Err) {
				badGateways.Add(1)
			}
		},
	}}}
	pay := untilAnswered(t, func(ctx context.Context, key string) (int, error) {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+proxy.Addr, strings.NewReader(strings.Repeat("order ", 50)))
		req.Header.Set("Idempotency-Key", key)
		resp, err := client.Do(req)
		if err != nil {
			return 0, err
		}
		defer resp.Body.Close()
		if err := retryhttp.CheckStatus(resp); err != nil {
			return 0, err
		}
		body, err := io.ReadAll(resp.Body)
		testutil.Equal(t, "the error of reading a buffered body", err, nil)
		return strconv.Atoi(strings.TrimSpace(string(body)))
	})

	answers := every(200, payments, func() {
		kill()
		kill = startShop(t, doomed, dsn)
		kills++
	}, pay)

	t.Logf("%d payments, %d kills, %d cuts, %d 502s", payments, kills, proxy.Faults.Load(), badGateways.Load())
	if proxy.Faults.Load() < int64(payments)/50 || badGateways.Load() == 0 {
		t.Error("too few faults")
	}
	tl.audit(t, answers)
	testutil.Equal(t, "the answers when every key is sent again", payAll(payments, pay), answers)
	tl.audit(t, answers)
}
