package sqltest

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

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

// rolledBack makes retrysql take an error at COMMIT for a conflict.
type rolledBack struct{ error }

func (e rolledBack) Unwrap() error  { return e.error }
func (rolledBack) SQLState() string { return "40001" }

func vouching[X any](tx retrysql.Transactor[X], provesRollback retry.Matcher) retrysql.Transactor[X] {
	return func(ctx context.Context, body func(X) error) error {
		err := tx(ctx, body)
		if provesRollback(err) {
			return rolledBack{err}
		}
		return err
	}
}

func vouchedCode(t *testing.T, e *env) {
	e.exec(t, "CREATE SEQUENCE commits", `CREATE FUNCTION once() RETURNS trigger LANGUAGE plpgsql AS
			$$ BEGIN IF nextval('commits') = 1 THEN RAISE 'again' USING ERRCODE = 'XY001'; END IF; RETURN NULL; END $$`,
		"CREATE CONSTRAINT TRIGGER once AFTER INSERT ON ledger INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION once()")
	e.tx = vouching(e.tx, retry.Code(stateError.SQLState, "XY001"))
	fromFn, err := e.try(t.Context(), retry.Policy{}, running(write))
	testutil.OK(t, err)
	testutil.Equal(t, "attempts and writes", []int{len(fromFn), e.number(t, countWrites)}, []int{2, 1})
}

func followingFailover(pool *pgxpool.Pool) retry.Policy {
	readOnly := retry.Code((*pgconn.PgError).SQLState, "25006")
	return retry.Policy{
		If: retry.Any(retrysql.Transient, readOnly),
		OnRetry: func(_ context.Context, e retry.Event) {
			if readOnly(e.Err) {
				pool.Reset()
			}
		},
	}
}

func failover(t *testing.T, e *env) {
	pool, err := pgxpool.New(t.Context(), e.directDSN()+"&pool_max_conns=1")
	testutil.OK(t, err)
	defer pool.Close()
	_, err = pool.Exec(t.Context(), "SET default_transaction_read_only = on") // as if its server had been demoted
	testutil.OK(t, err)
	insert := func(ctx context.Context, tx pgx.Tx) error { _, err := tx.Exec(ctx, write); return err }

	testutil.Equal(t, "code", codeOf(retrysql.Run(t.Context(), retry.Policy{}, pgxTransactor(pool, ""), insert)), "25006")
	testutil.OK(t, retrysql.Run(t.Context(), followingFailover(pool), pgxTransactor(pool, ""), insert))
}
