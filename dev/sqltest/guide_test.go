package sqltest

import (
	"context"
	"database/sql"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jmoiron/sqlx"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
	"github.com/retrykit/retrykit/retry/retrytest"
)

func ledgerOfEachClient(t *testing.T, e *env) {
	db := e.other
	ledger := retrysql.NewLedger(retrysql.Postgres, 72*time.Hour, retrysql.Tx(db.BeginTx, nil), (*sql.Tx).QueryRowContext)
	testutil.OK(t, ledger.Create(t.Context()))
	pool, err := pgxpool.New(t.Context(), e.directDSN())
	testutil.OK(t, err)
	defer pool.Close()

	testutil.Equal(t, "results", []int{
		storing(t, ledger, 1),
		storing(t, retrysql.NewLedger(retrysql.Postgres, time.Hour, sqlxTransactor(sqlx.NewDb(db, "pgx"), 0), (*sqlx.Tx).QueryRowContext), 2),
		storing(t, retrysql.NewLedger(retrysql.Postgres, time.Hour, pgxTransactor(pool, ""), pgx.Tx.QueryRow), 3),
		storing(t, retrysql.NewLedger(retrysql.Postgres, time.Hour, gormTransactor(openGORM(t, "pgx", db), 0), gormQueryRow), 4),
	}, []int{1, 1, 1, 1})
}

func storing[X any](t *testing.T, l *retrysql.Ledger[X], n int) int {
	got, err := retrysql.Once(t.Context(), retry.Policy{}, l, keyOf("shared"), func(context.Context, X) (int, error) { return n, nil })
	testutil.OK(t, err)
	return got
}

type Message struct {
	Key      string // that its sender made, and put into it
	Body     []byte
	Failures int // how often it has failed before
}

func apply(ctx context.Context, tx *sql.Tx, _ []byte) error { return sqlSession(tx).run(ctx, write) }

// consume is shown in docs/writes.md.
func consume(ctx context.Context, ledger *retrysql.Ledger[*sql.Tx], m Message) (redeliverIn time.Duration, redeliver bool, err error) {
	key := retrysql.Key{Owner: "orders-queue", Operation: "apply", ID: m.Key, Request: m.Body}
	_, err = retrysql.Once(ctx, retry.Policy{Attempts: 3}, ledger, key, func(ctx context.Context, tx *sql.Tx) (struct{}, error) {
		return struct{}{}, apply(ctx, tx, m.Body)
	})
	later := retry.Policy{ // for about an hour
		If:       retry.Not(retry.Is(retrysql.ErrNoKey, retrysql.ErrKeyReused)),
		Attempts: 25,
		Backoff:  retry.Exponential{Base: time.Second, Max: 5 * time.Minute, Jitter: retry.EqualJitter},
	}
	redeliverIn, redeliver = later.Next(m.Failures+1, retry.Idempotent(err))
	return redeliverIn, redeliver, err
}

func consumer(t *testing.T, e *env) {
	ledgerOn := func(tx retrysql.Transactor[*sql.Tx]) *retrysql.Ledger[*sql.Tx] {
		return retrysql.NewLedger(e.dialect, time.Hour, tx, (*sql.Tx).QueryRowContext)
	}
	ledger := ledgerOn(retrysql.Tx(e.other.BeginTx, nil))
	testutil.OK(t, ledger.Create(t.Context()))
	ctx, shutDown := context.WithCancel(t.Context())
	defer shutDown()
	interrupted := ledgerOn(func(ctx context.Context, body func(*sql.Tx) error) error {
		defer shutDown()
		return retrytest.LoseCommit(retrysql.Tx(e.other.BeginTx, nil))(ctx, body)
	})

	_, redeliver, err := consume(ctx, interrupted, Message{Key: "1"})
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	if !redeliver {
		t.Errorf("not redelivered after %v", err)
	}
	for m, want := range map[*Message]error{
		{Key: "1"}: nil, {Key: "1", Body: []byte("other")}: retrysql.ErrKeyReused, {}: retrysql.ErrNoKey, {Key: "2", Body: make([]byte, 10<<20)}: nil,
	} {
		_, redeliver, err = consume(t.Context(), ledger, *m)
		testutil.Equal(t, "error", err, want)
		if redeliver {
			t.Errorf("redelivered after %v", err)
		}
	}
	testutil.Equal(t, "writes", e.number(t, countWrites), 2)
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

func TestTheConsumerOutlastsAFailover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := func(context.Context, func(*sql.Tx) error) error { return syscall.ECONNREFUSED }
		ledger := retrysql.NewLedger(retrysql.Postgres, time.Hour, down, (*sql.Tx).QueryRowContext)
		var lasted time.Duration
		for m, again := (Message{Key: "1"}), true; again; m.Failures++ {
			var wait time.Duration
			wait, again, _ = consume(t.Context(), ledger, m)
			lasted += wait
		}
		testutil.AtLeast(t, "the time before it gives the message up", lasted, 40*time.Minute)
	})
}
