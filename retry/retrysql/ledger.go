package retrysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/retrykit/retrykit/retry"
)

// A Ledger remembers the result of each key that [Once] has committed, in the
// table retrykit_keys. Any number of goroutines and processes may share the table,
// and so may ledgers that keep their keys for different times.
type Ledger[X any] struct {
	table
	tx       Transactor[X]
	queryRow func(X, context.Context, string, ...any) row
}

// A table is the part of a ledger that does not depend on its client.
type table struct {
	sql  statements
	keep int64 // in milliseconds, rounded up
}

type row = interface{ Scan(dest ...any) error }

// NewLedger returns a ledger that remembers each key for at least keep. It touches
// no database, and panics on a nil function, an unknown dialect or a keep of 0 or less.
//
// queryRow is (*sql.Tx).QueryRowContext, (*sqlx.Tx).QueryRowContext or
// pgx.Tx.QueryRow, of pgx v5.7 or later. For GORM, whose Raw would expand a
// []byte, it is a function that calls QueryRowContext on the *sql.Tx beneath.
func NewLedger[X any, R interface{ Scan(dest ...any) error }](d Dialect, keep time.Duration, tx Transactor[X],
	queryRow func(tx X, ctx context.Context, query string, args ...any) R,
) *Ledger[X] {
	statements, known := dialects[d]
	switch {
	case tx == nil || queryRow == nil:
		panic("retrysql: NewLedger: nil function")
	case !known:
		panic(fmt.Sprintf("retrysql: NewLedger: unknown dialect %d", d))
	case keep <= 0:
		panic(fmt.Sprintf("retrysql: NewLedger: keep is %v, want more than 0", keep))
	}
	return &Ledger[X]{
		table: table{sql: statements, keep: (keep - 1).Milliseconds() + 1}, tx: tx,
		queryRow: func(x X, ctx context.Context, query string, args ...any) row {
			return queryRow(x, ctx, query, args...)
		},
	}
}

// Create makes the table. It does nothing if the table is there, and any number of
// processes may run it at once. It retries as [DoValue] does under the zero policy.
func (l *Ledger[X]) Create(ctx context.Context) error {
	// Even with IF NOT EXISTS, the schema takes locks and needs privileges.
	if err := l.execute(ctx, Transient, probe); !missingTable(err) {
		return err
	}
	return l.execute(ctx, retry.Any(Transient, createdByAnother), l.sql.schema...)
}

// execute runs statements that give no rows, and do no harm twice, in one transaction.
func (l *Ledger[X]) execute(ctx context.Context, retries retry.Matcher, statements ...string) error {
	_, err := repeat(ctx, &retry.Policy{If: retries}, l.tx, noResult[X](func(ctx context.Context, x X) error {
		for _, statement := range statements {
			if err := l.queryRow(x, ctx, statement).Scan(); err != nil && !errors.Is(err, sql.ErrNoRows) {
				return err
			}
		}
		return nil
	}), harmlessTwice)
	return err
}

// Purge deletes the keys that have expired by the database's clock, 1,000 in each
// transaction. A key replays until it is purged, and after that its work runs
// again. Call Purge now and then, from any number of processes. It skips a key
// that is in use, so a slow call of [Once] holds up neither it nor any other call.
//
// deleted counts the rows that it knows to be gone, even beside an error.
func (l *Ledger[X]) Purge(ctx context.Context) (deleted int, err error) {
	for n := purgeRows; n == purgeRows && err == nil; deleted += n {
		n, err = repeat(ctx, &retry.Policy{}, l.tx, withResult[X, int](l.purgeSome), harmlessTwice)
	}
	return deleted, err
}

func (l *Ledger[X]) purgeSome(ctx context.Context, x X) (deleted int, err error) {
	return scanEither[int](l.queryRow(x, ctx, l.sql.purge), func() row { return l.queryRow(x, ctx, l.sql.purged) })
}

// scanEither reads the value that a statement gives. If it gives none, as where
// there is no RETURNING, it reads that of the follow-up.
func scanEither[V any](first row, followUp func() row) (v V, _ error) {
	found, err := scan(first, &v)
	if err == nil && !found {
		_, err = scan(followUp(), &v)
	}
	return v, err
}

// scan reads the row that a statement on the ledger's table may have given.
func scan(r row, dest ...any) (found bool, err error) {
	switch err := r.Scan(dest...); {
	case err == nil:
		return true, nil
	case errors.Is(err, sql.ErrNoRows):
		return false, nil
	case missingTable(err):
		return false, fmt.Errorf("retrysql: the ledger's table is missing, so call Ledger.Create first: %w", err)
	default:
		return false, err
	}
}
