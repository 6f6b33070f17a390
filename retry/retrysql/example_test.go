package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"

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
