package sqltest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

const commitMessage = `(?i)\bcommit\b`

func cutInsideFn(t *testing.T, e *env) {
	for _, f := range []fault{dropped, replyCut, replyReset} {
		t.Run(string(f), func(t *testing.T) {
			e.exec(t, "DELETE FROM ledger")
			proxy := newProxy(t, e.server.Addr, "UPDATE", f)

			fromFn, err := e.open(t, e.dsn(proxy.addr), sql.LevelDefault).try(t.Context(), retry.Policy{}, running(write, deposit))

			testutil.OK(t, err)
			testutil.Equal(t, "attempts and writes", []int{len(fromFn), e.number(t, countWrites)}, []int{2, 1})
		})
	}
}

func lostCommit(t *testing.T, e *env) {
	for f, applied := range map[fault]int{dropped: 0, replyCut: 1, replyReset: 1, replyLate: 1} {
		t.Run(string(f), func(t *testing.T) {
			e.exec(t, "DELETE FROM ledger")
			proxy := newProxy(t, e.server.Addr, commitMessage, f)
			c := e.open(t, e.dsn(proxy.addr), sql.LevelDefault)

			err := retry.Run(t.Context(), retry.Policy{}, func(ctx context.Context) error {
				_, err := c.try(ctx, retry.Policy{If: retry.All(), AttemptTimeout: patience}, func(ctx context.Context, s session, _ int) error {
					if proxy.fired.Load() {
						t.Error("fn runs after COMMIT was sent")
					}
					return s.run(ctx, write)
				})
				return err
			})

			if f == replyLate && e.waitsForCommit {
				testutil.OK(t, err) // the reply did come, so the outcome is known
			} else {
				testutil.Matches(t, err, retry.ErrOutcomeUnknown)
			}
			testutil.Equal(t, "writes", e.number(t, countWrites), applied)
		})
	}
}

func terminatedSession(t *testing.T, e *env) {
	fromFn, err := e.try(t.Context(), retry.Policy{}, func(ctx context.Context, s session, attempt int) error {
		var pid int
		testutil.OK(t, s.scan(ctx, "SELECT pg_backend_pid()", &pid))
		if attempt == 1 {
			e.exec(t, fmt.Sprintf("SELECT pg_terminate_backend(%d, 10000)", pid))
		}
		return s.run(ctx, write)
	})
	testutil.OK(t, err)
	testutil.Equal(t, "attempts and writes", []int{len(fromFn), e.number(t, countWrites)}, []int{2, 1})
}

func attemptTimesOut(t *testing.T, e *env) {
	p, retries := endingRival(t, e.begin(t, sql.LevelDefault, deposit))
	p.AttemptTimeout = 2 * patience
	_, err := e.try(t.Context(), p, running(write, deposit))
	testutil.OK(t, err)
	testutil.Matches(t, (*retries)[0].Err, retry.ErrAttemptTimeout)
	testutil.Equal(t, "balance and writes", []int{e.number(t, balance), e.number(t, countWrites)}, []int{1002, 1})
}

// cutCopy cuts the server's side at each byte in turn, until a cut comes after the COMMIT's reply.
func cutCopy(t *testing.T, e *env) {
	copyIn := func(ctx context.Context, tx *sql.Tx) error {
		stmt, err := tx.PrepareContext(ctx, "COPY ledger (id) FROM STDIN")
		if err != nil {
			return err
		}
		defer stmt.Close()
		if _, err := stmt.ExecContext(ctx, 1); err != nil {
			return err
		}
		_, err = stmt.ExecContext(ctx)
		return err
	}
	retried := 0
	for at, isCut := int64(380), true; isCut; at++ { // the login takes about that many bytes
		e.exec(t, "DELETE FROM ledger")
		proxy := testutil.NewProxy(t, e.server.Addr, testutil.RandomPlan(0, 1, at, at, testutil.Cut))
		db := openDB(t, "postgres", e.dsn(proxy.Addr))
		err := retrysql.Run(t.Context(), retry.Policy{Backoff: retry.Constant(0)}, retrysql.Tx(db.BeginTx, nil), copyIn)
		testutil.OK(t, db.Close())
		if err != nil && !errors.Is(err, retry.ErrOutcomeUnknown) {
			t.Errorf("a cut at byte %d: %v", at, err)
		}
		testutil.Equal(t, "rows", e.number(t, countWrites), 1)
		if isCut = proxy.Faults.Load() > 0; isCut && err == nil {
			retried++
		}
	}
	testutil.AtLeast(t, "cuts that were retried", retried, 40)
}
