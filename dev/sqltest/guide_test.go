package sqltest

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// depositOnce is shown in docs/transactions.md.
func depositOnce(ctx context.Context, db *sql.DB, key string, account, amount int) error {
	deposit := func(ctx context.Context, tx *sql.Tx) error {
		claim, err := tx.ExecContext(ctx, "INSERT INTO deposits (key) VALUES ($1) ON CONFLICT DO NOTHING", key)
		if err != nil {
			return err
		}
		if n, err := claim.RowsAffected(); err != nil || n == 0 {
			return err // nil if an earlier COMMIT did land
		}
		_, err = tx.ExecContext(ctx, "UPDATE accounts SET balance = balance + $1 WHERE id = $2", amount, account)
		return err
	}
	tx := retrysql.Tx(db.BeginTx, nil)

	err := retrysql.Run(ctx, retry.Policy{}, tx, deposit)
	if !errors.Is(err, retry.ErrOutcomeUnknown) {
		return err
	}
	if again := retrysql.Run(ctx, retry.Policy{}, tx, deposit); again != nil {
		return errors.Join(err, again) // still unknown
	}
	return nil
}

func idempotencyKey(t *testing.T, e *env) {
	e.exec(t, "CREATE TABLE deposits (key TEXT PRIMARY KEY)")
	for i, f := range []fault{dropped, replyCut, replyReset} {
		proxy := newProxy(t, e.server.Addr, commitMessage, f)
		testutil.OK(t, depositOnce(t.Context(), openDB(t, e.driver, e.dsn(proxy.addr)), string(f), 0, 10))
		testutil.Equal(t, "the fault came", proxy.fired.Load(), true)
		testutil.Equal(t, "balance", e.number(t, balance), openingBalance+10*(i+1))
	}
}

// withdraw is shown in docs/transactions.md.
func withdraw(ctx context.Context, db *sql.DB, account, amount int) (int, error) {
	tx := retrysql.Tx(db.BeginTx, &sql.TxOptions{Isolation: sql.LevelSerializable})
	return retrysql.DoValue(ctx, retry.Policy{}, tx, func(ctx context.Context, tx *sql.Tx) (left int, err error) {
		const query = "UPDATE accounts SET balance = balance - $1 WHERE id = $2 RETURNING balance"
		err = tx.QueryRowContext(ctx, query, amount, account).Scan(&left)
		return left, err
	})
}

func typedResult(t *testing.T, e *env) {
	left, err := withdraw(t.Context(), e.other, 0, 10)
	testutil.OK(t, err)
	testutil.Equal(t, "balance returned and stored", []int{left, e.number(t, balance)}, []int{990, 990})
}
