package sqltest

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// setStandbys names the synchronous standbys, of which none is ever there.
func (e *env) setStandbys(t *testing.T, names string) {
	e.exec(t, "ALTER SYSTEM SET synchronous_standby_names = '"+names+"'", "SELECT pg_reload_conf()")
	testutil.Eventually(t, "COMMIT has taken the setting up", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), patience/2)
		defer cancel()
		_, err := openDB(t, "pgx", e.directDSN()).ExecContext(ctx, "INSERT INTO accounts VALUES (9, 0) ON CONFLICT (id) DO UPDATE SET balance = 0")
		return (err == nil) == (names == "") && e.number(t, "SELECT length(current_setting('synchronous_standby_names'))") == len(names)
	})
}

func absentStandby(t *testing.T, e *env) {
	l := e.created(t)
	pay := func(offered string) (string, error) {
		return retrysql.Once(t.Context(), retry.Policy{Attempts: 2, AttemptTimeout: patience / 2}, l, keyOf("1"), writing(offered))
	}
	e.setStandbys(t, "away")
	for range 2 { // the payment, and its resend
		_, err := pay("paid")
		testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	}

	e.setStandbys(t, "")
	got, err := retrysql.Once(t.Context(), retry.Policy{}, l, keyOf("1"), writing("paid again"))
	testutil.OK(t, err)
	testutil.Equal(t, "result", got, "paid")
	testutil.Equal(t, "writes", e.number(t, countWrites), 1)
}

func triggerAtCommit(t *testing.T, e *env) {
	e.exec(t, `CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'over the limit'; END $$`,
		"CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON ledger INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()")
	runs := 0
	_, err := retrysql.Once(t.Context(), retry.Policy{}, e.created(t), keyOf("1"), func(ctx context.Context, s session) (int, error) {
		runs++
		return 1, s.run(ctx, write)
	})
	testutil.Equal(t, "code", codeOf(err), "P0001")
	testutil.Misses(t, err, retry.ErrOutcomeUnknown, retry.ErrMaxAttempts)
	testutil.Equal(t, "runs", runs, 1)
}

func stalledRollback(t *testing.T, e *env) {
	proxy := newProxy(t, e.server.Addr, `(?i)\brollback\b`, replyHeld)
	c := e.open(t, e.dsn(proxy.addr), sql.LevelDefault)
	defer close(proxy.release)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	returned := make(chan error, 1)
	go func() {
		_, err := c.try(ctx, retry.Policy{}, func(context.Context, session, int) error { return errAfterTheClaim })
		returned <- err
	}()
	testutil.Eventually(t, "ROLLBACK has been sent", proxy.fired.Load)
	cancel()
	select {
	case err := <-returned:
		testutil.Matches(t, err, errAfterTheClaim)
	case <-time.After(10 * time.Second):
		t.Error("the call has outlived its context")
	}
}

// lockingFirst is what docs/writes.md advises for LOCK TABLE.
func lockingFirst(tx retrysql.Transactor[session]) retrysql.Transactor[session] {
	return func(ctx context.Context, body func(session) error) error {
		return tx(ctx, func(s session) error {
			if err := s.run(ctx, "LOCK TABLE ledger"); err != nil {
				return err
			}
			return body(s)
		})
	}
}

func lockBeforeTheClaim(t *testing.T, e *env) {
	e.created(t)
	rival := e.begin(t, sql.LevelDefault, "LOCK TABLE ledger", write)
	seen := make(chan int, 1)
	go func() {
		n, err := retrysql.Once(t.Context(), retry.Policy{}, e.ledgerOn(lockingFirst(e.tx), time.Hour), keyOf("1"),
			func(ctx context.Context, s session) (n int, err error) {
				err = s.scan(ctx, countWrites, &n)
				return n, err
			})
		testutil.Equal(t, "error", err, nil)
		seen <- n
	}()
	testutil.Eventually(t, "Once waits for the lock", func() bool { return e.number(t, "SELECT COUNT(*) FROM pg_locks WHERE NOT granted") > 0 })
	testutil.OK(t, rival.Commit())
	testutil.Equal(t, "the rival's writes that fn saw", <-seen, 1)
}
