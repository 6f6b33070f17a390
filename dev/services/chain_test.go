package services

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/daemon"
	"github.com/retrykit/retrykit/internal/testutil/dbserver"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// A call is a request to the layer below. Each function here starts a service
// that makes one, and returns the call to that service.
type call func(context.Context) error

var noWait = retry.Policy{Backoff: retry.Constant(0)}

func overHTTP(t *testing.T, major int, below call, front func(*httptest.Server) (url string)) call {
	server := httptest.NewUnstartedServer(retryhttp.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		testutil.Equal(t, "protocol", r.ProtoMajor, major)
		if err := below(r.Context()); err != nil {
			http.Error(w, "try later", http.StatusServiceUnavailable)
		}
	})))
	server.EnableHTTP2 = major == 2
	if server.EnableHTTP2 {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	url, client := front(server), &http.Client{Transport: &retryhttp.Transport{Base: server.Client().Transport, Policy: noWait}}
	return func(ctx context.Context) error {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return retryhttp.CheckStatus(resp)
	}
}

func overGRPC(t *testing.T, below call, front func(addr string) string) call {
	addr := service{check: func(ctx context.Context, _ string) (int, error) {
		if err := below(ctx); err != nil {
			return 0, status.Error(codes.Unavailable, "try later")
		}
		return 1, nil
	}}.serve(t, grpc.UnaryInterceptor(retrygrpc.UnaryServerInterceptor()))
	client := dial(t, front(addr), grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(noWait)))
	return func(ctx context.Context) error { _, err := client.Check(ctx, &request{}); return err }
}

// nginxFor starts an nginx with these directives for every path.
func nginxFor(t *testing.T, listenOptions, directives string) (addr string) {
	s := daemon.New(t)
	return s.ServeNginx(t, fmt.Sprintf("server { listen %s %s; location / { %s } }", s.Addr, listenOptions, directives)).Addr
}

func TestInAChainOfFiveServicesOnlyTheBottomRetries(t *testing.T) {
	t.Parallel()
	postgres := dbserver.Postgres(t)
	tx := retrysql.Tx(openPostgres(t, postgres.Addr).BeginTx, nil)
	var calls [6]atomic.Int64 // at each service from the top down, and then the transactions
	counted := func(layer int, c call) call {
		return func(ctx context.Context) error { calls[layer].Add(1); return c(ctx) }
	}
	countedTx := func(ctx context.Context, body func(*sql.Tx) error) error { calls[5].Add(1); return tx(ctx, body) }

	next := call(func(ctx context.Context) error {
		return retrysql.Run(ctx, noWait, countedTx, func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, "SELECT 1")
			return err
		})
	})
	next = overGRPC(t, counted(4, next), func(addr string) string { return nginxFor(t, "http2", "grpc_pass "+addr+";") })
	next = overHTTP(t, 1, counted(3, next), func(s *httptest.Server) string {
		return "http://" + nginxFor(t, "", "proxy_pass "+s.URL+";")
	})
	next = overGRPC(t, counted(2, next), func(addr string) string { return addr })
	next = overHTTP(t, 2, counted(1, next), func(s *httptest.Server) string { return s.URL })
	top := overHTTP(t, 1, counted(0, next), func(s *httptest.Server) string {
		front := httptest.NewServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Listener.Addr().String()}))
		t.Cleanup(front.Close)
		return front.URL
	})
	takeCounts := func() (counts []int64) {
		for i := range calls {
			counts = append(counts, calls[i].Swap(0))
		}
		return counts
	}

	postgres.Stop(t)
	testutil.Matches(t, top(t.Context()), retry.ErrAlreadyRetried)
	testutil.Equal(t, "calls while PostgreSQL is stopped", takeCounts(), []int64{1, 1, 1, 1, 1, 30})

	postgres.Start(t)
	testutil.OK(t, top(t.Context()))
	testutil.Equal(t, "calls once it is back", takeCounts(), []int64{1, 1, 1, 1, 1, 1})
}
