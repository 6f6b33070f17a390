package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
	"time"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// printingDB stands in for a *sql.DB whose first COMMIT fails.
type printingDB struct{ firstCommit error }

func (db *printingDB) BeginTx(context.Context, *sql.TxOptions) (*printingTx, error) {
	fmt.Println("BEGIN")
	tx := &printingTx{commit: db.firstCommit}
	db.firstCommit = nil
	return tx, nil
}

type printingTx struct {
	commit error
	done   bool
}

func (tx *printingTx) Commit() error {
	fmt.Println("COMMIT:", tx.commit)
	tx.done = true
	return tx.commit
}

func (tx *printingTx) Rollback() error {
	if tx.done {
		return sql.ErrTxDone
	}
	fmt.Println("ROLLBACK")
	return nil
}

func ExampleDoValue() {
	ctx, db := context.Background(), &printingDB{firstCommit: errSerialization}
	withdraw := func(context.Context, *printingTx) (int, error) { return 42, nil }

	tx := retrysql.Tx(db.BeginTx, &sql.TxOptions{Isolation: sql.LevelSerializable})
	balance, err := retrysql.DoValue(ctx, retry.Policy{}, tx, withdraw)

	fmt.Println(balance, err)
	// Output:
	// BEGIN
	// COMMIT: SQLSTATE 40001
	// BEGIN
	// COMMIT: <nil>
	// 42 <nil>
}

// The connection breaks during COMMIT, so the transaction is not run again.
func ExampleRun() {
	db := &printingDB{firstCommit: driver.ErrBadConn}

	fmt.Println(retrysql.Run(context.Background(), retry.Policy{}, retrysql.Tx(db.BeginTx, nil), func(context.Context, *printingTx) error {
		return nil
	}))
	// Output:
	// BEGIN
	// COMMIT: driver: bad connection
	// retrysql: commit: outcome unknown: driver: bad connection
}

func ExampleTx() {
	tx := retrysql.Tx(new(printingDB).BeginTx, nil)
	fmt.Println(tx(context.Background(), func(*printingTx) error { return sql.ErrNoRows }))
	// Output:
	// BEGIN
	// ROLLBACK
	// sql: no rows in result set
}

func ExampleConflict() {
	fmt.Println(retrysql.Conflict(errDeadlock), retrysql.Conflict(driver.ErrBadConn))
	// Output: true false
}

func ExampleTransient() {
	fmt.Println(retrysql.Transient(errDeadlock), retrysql.Transient(driver.ErrBadConn), retrysql.Transient(sql.ErrNoRows))
	// Output: true true false
}

// memoryTx stands in for a *sql.Tx, and knows just enough of the ledger's SQL.
type memoryTx struct{ row *[]any } // the request, the claim and the result

type scanFunc func(dest ...any) error

func (f scanFunc) Scan(dest ...any) error { return f(dest...) }

func (tx memoryTx) QueryRowContext(_ context.Context, query string, args ...any) scanFunc {
	return func(dest ...any) error {
		switch verb, _, _ := strings.Cut(query, " "); {
		case verb == "INSERT" && *tx.row == nil:
			*tx.row = []any{args[1], args[2], []byte(nil)}
		case verb == "UPDATE":
			(*tx.row)[2], *dest[0].(*bool) = args[0], true
		case verb == "SELECT" && len(dest) == 3:
			for i := range dest {
				*dest[i].(*[]byte) = (*tx.row)[i].([]byte)
			}
		case query == "SELECT changes()":
			*dest[0].(*int), *tx.row = min(len(*tx.row), 1), nil
		default:
			return sql.ErrNoRows
		}
		return nil
	}
}

func inMemory() retrysql.Transactor[memoryTx] {
	tx := memoryTx{new([]any)}
	return func(_ context.Context, body func(memoryTx) error) error { return body(tx) }
}

func ExampleOnce() {
	ledger := retrysql.NewLedger(retrysql.SQLite, 72*time.Hour, inMemory(), memoryTx.QueryRowContext)
	charge := func(context.Context, memoryTx) (string, error) {
		fmt.Println("charging")
		return "receipt 1", nil
	}
	for _, request := range []string{"amount=5", "amount=5", "amount=6"} {
		key := retrysql.Key{Owner: "ada", Operation: "pay", ID: "order-42", Request: []byte(request)}
		fmt.Println(retrysql.Once(context.Background(), retry.Policy{}, ledger, key, charge))
	}
	// Output:
	// charging
	// receipt 1 <nil>
	// receipt 1 <nil>
	//  retrysql: the idempotency key was used for another request
}

func ExampleNewLedger() {
	ctx := context.Background()
	ledger := retrysql.NewLedger(retrysql.SQLite, 72*time.Hour, inMemory(), memoryTx.QueryRowContext)
	fmt.Println(ledger.Create(ctx)) // at start-up
	fmt.Println(ledger.Purge(ctx))  // now and then
	// Output:
	// <nil>
	// 0 <nil>
}

func ExampleDialect_Schema() {
	fmt.Println(retrysql.Postgres.Schema()[1])
	// Output: CREATE INDEX IF NOT EXISTS retrykit_keys_expires_at ON retrykit_keys (expires_at)
}
