package sqltest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/dbserver"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

func cutAtLogin(t *testing.T, e *env) {
	proxy := testutil.NewProxy(t, e.server.Addr, testutil.RandomPlan(0, 4, 0, 0, testutil.Cut))
	_, err := e.open(t, e.dsn(proxy.Addr), sql.LevelDefault).try(t.Context(), retry.Policy{}, running(write))
	testutil.OK(t, err)
	testutil.Equal(t, "cuts", proxy.Faults.Load(), 4)
}

// whileFull fails unless a call to dsn fails with code while another client
// holds the only place, and succeeds once that client has left.
func (e *env) whileFull(t *testing.T, dsn, code string) {
	t.Helper()
	rival := openDB(t, e.driver, dsn)
	var tx *sql.Tx
	var err error
	testutil.Eventually(t, "the rival has the place", func() bool { tx, err = rival.Begin(); return err == nil })
	var first error
	p := retry.Policy{OnRetry: func(_ context.Context, event retry.Event) {
		if event.Attempt == 1 {
			first = event.Err
			testutil.OK(t, tx.Rollback())
			testutil.OK(t, rival.Close())
		}
	}}
	_, err = e.open(t, dsn, sql.LevelDefault).try(t.Context(), p, running("SELECT 1"))
	testutil.OK(t, err)
	if first == nil || codeOf(first) != code {
		t.Errorf("the first failure is %v, want %s", first, code)
	}
}

func fullPostgres(t *testing.T, e *env) {
	user := "u" + strings.ToLower(rand.Text())
	e.exec(t, "CREATE ROLE "+user+" LOGIN CONNECTION LIMIT 1")
	e.whileFull(t, strings.Replace(e.directDSN(), "postgres@", user+"@", 1), "53300")
}

func fullMySQL(t *testing.T, e *env) {
	e.exec(t, "CREATE USER lone WITH MAX_USER_CONNECTIONS 1", "GRANT ALL ON test.* TO lone")
	e.whileFull(t, strings.Replace(e.directDSN(), "root@", "lone@", 1), "1226")
}

func refusalBesideDialError(t *testing.T, e *env) {
	_, down, _ := strings.Cut(testutil.RefusingAddr(t), ":")
	for code, login := range map[string]string{"28000": "user=nobody dbname=postgres", "3D000": "user=postgres dbname=none"} {
		var p retry.Policy
		rec := testutil.Record(&p)
		dsn := "postgres:///?sslmode=disable&host=127.0.0.1,127.0.0.1&port=" + down + "," + e.server.Port + "&" + strings.ReplaceAll(login, " ", "&")

		_, err := e.open(t, dsn, sql.LevelDefault).try(t.Context(), p, running(write))

		testutil.Matches(t, err, syscall.ECONNREFUSED)
		testutil.Equal(t, "code", codeOf(err), code)
		testutil.Equal(t, "attempts", rec.Done[0].Attempt, 1)
	}
}

func bouncerTroubles(t *testing.T, e *env, postgres string) {
	behind := func(t *testing.T, message string) client { // PostgreSQL's reply to message is lost
		proxy := newProxy(t, postgres, message, replyCut)
		return e.open(t, e.dsn(dbserver.PgBouncer(t, proxy.addr).Addr), sql.LevelDefault)
	}
	t.Run("a crash inside fn", func(t *testing.T) {
		fromFn, err := behind(t, "UPDATE").try(t.Context(), retry.Policy{}, running(write, deposit))
		testutil.OK(t, err)
		testutil.Equal(t, "attempts and writes", []int{len(fromFn), e.number(t, countWrites)}, []int{2, 1})
		if e.driver == "pgx" { // lib/pq makes driver.ErrBadConn of it
			testutil.Equal(t, "code", codeOf(fromFn[0]), "08P01")
		}
	})
	t.Run("a crash at COMMIT", func(t *testing.T) {
		fromFn, err := behind(t, commitMessage).try(t.Context(), retry.Policy{}, running(write))
		testutil.Matches(t, err, retry.ErrOutcomeUnknown)
		testutil.Equal(t, "attempts and writes", []int{len(fromFn), e.number(t, countWrites)}, []int{1, 2})
	})
	t.Run("too many clients", func(t *testing.T) {
		e.whileFull(t, e.dsn(dbserver.PgBouncer(t, postgres, "max_client_conn = 1").Addr), "08P01")
	})
	t.Run("no server connection is free", func(t *testing.T) {
		if e.driver != "pgx" {
			t.Skip("database/sql retries this by itself")
		}
		e.whileFull(t, e.dsn(dbserver.PgBouncer(t, postgres, "default_pool_size = 1", "query_wait_timeout = 0.2").Addr), "08P01")
	})
	t.Run("a wrong count of parameters is final", func(t *testing.T) {
		conn, err := pgconn.Connect(t.Context(), dbserver.PostgresDSN(e.server.Addr))
		testutil.OK(t, err)
		defer conn.Close(t.Context())
		err = conn.ExecParams(t.Context(), "SELECT $1::int", nil, nil, nil, nil).Read().Err
		testutil.Equal(t, "code", codeOf(err), "08P01")
		testutil.Judges(t, "Transient", retrysql.Transient, err, false)
	})
}
