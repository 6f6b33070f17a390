package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/dbserver"
	"github.com/retrykit/retrykit/internal/testutil/rehearsal"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retrysql"
	"github.com/retrykit/retrykit/retry/retrytest"
)

func TestOnSQLite(t *testing.T) {
	t.Parallel()
	checkRun(t, "")
}

func TestOnPostgreSQL(t *testing.T) {
	t.Parallel()
	dsn := dbserver.PostgresDSN(dbserver.Postgres(t).Addr)
	checkRun(t, dsn)
	checkRun(t, dsn) // the first run left nothing in the way
}

func checkRun(t *testing.T, dsn string) {
	var out strings.Builder
	testutil.OK(t, run(t.Context(), &out, dsn))
	testutil.Equal(t, "output", out.String(), "payments: 100\nrequests sent: 149\nreplies lost: 49\ncharges made: 100\n")
}

func testShop(t *testing.T) (s *shop, charges func() int) {
	db, err := sql.Open("sqlite", sqliteDSN(t.TempDir()))
	testutil.OK(t, err)
	t.Cleanup(func() { _ = db.Close() })
	s, err = newShop(t.Context(), db, retrysql.SQLite)
	testutil.OK(t, err)
	return s, func() (n int) {
		testutil.OK(t, db.QueryRow("SELECT COUNT(*) FROM retrykit_charges").Scan(&n))
		return n
	}
}

func TestTheHandlersAnswers(t *testing.T) {
	s, charges := testShop(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, tc := range []struct {
		ctx             context.Context
		user, key, body string
		status, charges int
	}{
		{t.Context(), "ada", "1", "amount=5", 200, 1},
		{t.Context(), "ada", "1", "amount=5", 200, 1},
		{t.Context(), "bob", "1", "amount=5", 200, 2},
		{t.Context(), "ada", "1", "amount=6", 422, 2},
		{t.Context(), "ada", " ", "amount=5", 400, 2},
		{t.Context(), "ada", "2", "", 400, 2},
		{t.Context(), "ada", "2", "amount=5&" + strings.Repeat("x", 1<<20), 400, 2},
		{ended, "ada", "2", "amount=5", 503, 2},
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(tc.ctx, http.MethodPost, "/", strings.NewReader(tc.body))
		r.Header = http.Header{"Authorization": {tc.user}, "Idempotency-Key": {tc.key}}
		s.pay(w, r)
		testutil.Equal(t, "status and charges", []int{w.Code, charges()}, []int{tc.status, tc.charges})
	}
}

func TestThePathAndTheQueryArePartOfTheRequest(t *testing.T) {
	s, _ := testShop(t)
	var statuses []int
	for _, target := range []string{"/orders/1/pay", "/orders/1/pay", "/orders/2/pay", "/orders/1/pay?in=EUR"} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, target, strings.NewReader("amount=5"))
		r.Header.Set("Idempotency-Key", "1")
		s.pay(w, r)
		statuses = append(statuses, w.Code)
	}
	testutil.Equal(t, "statuses", statuses, []int{200, 200, 422, 422})
}

func TestThePayersRecipeRehearsesClean(t *testing.T) {
	usual := client
	defer func() { client = usual }()
	rehearsal.Clean(t, func(ctx context.Context, s *retrytest.Stage) (receipt, error) {
		stage := s.Client(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(receipt{}) }))
		client = &http.Client{Transport: &retryhttp.Transport{Base: stage.Transport, Buffer: usual.Transport.(*retryhttp.Transport).Buffer}}
		return sendPayment(ctx, "https://shop.test/pay", "key", 5)
	})
}
