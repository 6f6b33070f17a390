package retrysql

import (
	"context"
	"database/sql"
)

// Transactor begins a transaction and calls body once. It commits if body
// returned nil, and otherwise rolls back and returns body's error. It also rolls
// back if body panics.
//
// [Tx] makes one for database/sql and sqlx. pgx.BeginTxFunc and GORM's
// Transaction each fit in one line.
type Transactor[X any] func(ctx context.Context, body func(X) error) error

// Tx returns the [Transactor] for database/sql: begin is db.BeginTx,
// conn.BeginTx or sqlx's db.BeginTxx. opts may be nil.
func Tx[X interface {
	Commit() error
	Rollback() error
}](begin func(context.Context, *sql.TxOptions) (X, error), opts *sql.TxOptions) Transactor[X] {
	if begin == nil {
		panic("retrysql: Tx: nil function")
	}
	return func(ctx context.Context, body func(X) error) error {
		tx, err := begin(ctx, opts)
		if err != nil {
			return err
		}
		// A failed rollback commits nothing, and must not hide body's error.
		defer func() { _ = tx.Rollback() }()
		if err := body(tx); err != nil {
			if e, ok := err.(*maybeCut); ok {
				e.disproved = tx.Rollback() == nil
			}
			return err
		}
		return tx.Commit()
	}
}

// A maybeCut is a body's error that holds io.ErrUnexpectedEOF, on its way through
// the Transactor. A decoder gives that for a truncated column, and pgx for a cut
// connection. A rollback that succeeds shows that the connection is whole.
type maybeCut struct {
	error
	disproved bool
}

func (e *maybeCut) Unwrap() error { return e.error }
