package main

import (
	"context"
	"database/sql"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

type account struct{ id, balance, version int }

// conflictError says that an account changed after it was read.
type conflictError struct{ id, version int }

func (e *conflictError) Error() string {
	return fmt.Sprintf("account %d is no longer at version %d", e.id, e.version)
}

type bank struct {
	db      *sql.DB
	tx      retrysql.Transactor[*sql.Tx]
	retries atomic.Int64
}

// newBank creates the accounts.
func newBank(ctx context.Context, db *sql.DB) (*bank, error) {
	_, err := db.ExecContext(ctx, `
		CREATE TABLE retrykit_bank (id INT PRIMARY KEY, balance INT NOT NULL, version INT NOT NULL DEFAULT 0);
		INSERT INTO retrykit_bank (id, balance) VALUES (0, 1000), (1, 1000), (2, 1000), (3, 1000)`)
	return &bank{db: db, tx: retrysql.Tx(db.BeginTx, nil)}, err
}

// transfer reads two accounts without a lock, and saves them if neither has
// changed since. If one has, it starts again from the read. It returns the
// payer's new balance.
func (b *bank) transfer(ctx context.Context, fromID, toID, amount int) (int, error) {
	onConflict := retry.Policy{
		If:       retry.As[*conflictError](),
		Attempts: 30,
		Backoff:  retry.Exponential{Base: 5 * time.Millisecond},
		OnRetry:  func(context.Context, retry.Event) { b.retries.Add(1) },
	}
	return retry.DoValue(ctx, onConflict, func(ctx context.Context) (int, error) {
		from, err := b.load(ctx, fromID)
		if err != nil {
			return 0, err
		}
		to, err := b.load(ctx, toID)
		if err != nil {
			return 0, err
		}
		from.balance -= amount
		to.balance += amount
		return from.balance, b.save(ctx, from, to)
	})
}

func (b *bank) load(ctx context.Context, id int) (a account, err error) {
	err = b.db.QueryRowContext(ctx, "SELECT id, balance, version FROM retrykit_bank WHERE id = $1", id).
		Scan(&a.id, &a.balance, &a.version)
	return a, err
}

// save writes both accounts or neither, in a new transaction. retrysql retries
// the database's own conflicts, and hands a conflictError back to transfer.
func (b *bank) save(ctx context.Context, first, second account) error {
	if second.id < first.id { // one order of locks, so no deadlocks
		first, second = second, first
	}
	return retrysql.Run(ctx, retry.Policy{}, b.tx, func(ctx context.Context, tx *sql.Tx) error {
		if err := update(ctx, tx, first); err != nil {
			return err
		}
		return update(ctx, tx, second)
	})
}

func update(ctx context.Context, tx *sql.Tx, a account) error {
	result, err := tx.ExecContext(ctx,
		"UPDATE retrykit_bank SET balance = $1, version = version + 1 WHERE id = $2 AND version = $3",
		a.balance, a.id, a.version)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n == 1 {
		return err
	}
	return &conflictError{a.id, a.version}
}
