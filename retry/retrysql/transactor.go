package retrysql

import (
	"context"
	"database/sql"
	"errors"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/step"
)

// Transactor begins a transaction and calls body once. It commits if body
// returned nil, and otherwise rolls back and returns body's error. It also rolls
// back if body panics.
//
// [Tx] makes one for database/sql and sqlx, and pgx.BeginTxFunc fits in one line.
type Transactor[X any] func(ctx context.Context, body func(X) error) error

// Tx returns the [Transactor] for database/sql: begin is db.BeginTx,
// conn.BeginTx or sqlx's db.BeginTxx. opts may be nil. It does not wait for a
// rollback past the end of the context.
func Tx[X interface {
	Commit() error
	Rollback() error
}](begin func(context.Context, *sql.TxOptions) (X, error), opts *sql.TxOptions) Transactor[X] {
	if begin == nil {
		panic("retrysql: Tx: nil function")
	}
	return func(ctx context.Context, body func(X) error) (err error) {
		report, beginCtx := step.ReportOf(ctx)
		if report != nil {
			report.ReadOnly = opts != nil && opts.ReadOnly
		}
		tx, err := begin(beginCtx, opts)
		if err != nil {
			return err
		}
		committed := false
		defer func() {
			if committed {
				return
			}
			// A failed rollback commits nothing, and must not hide body's error.
			if outcome := rollBack(ctx, tx.Rollback); report != nil {
				report.Rollback = outcome
			}
		}()
		if err := body(tx); err != nil {
			return err
		}
		err = tx.Commit()
		committed = err == nil
		return err
	}
}

// rollBack waits no longer than ctx lasts, since lib/pq and go-sql-driver/mysql would wait
// for a stalled network.
func rollBack(ctx context.Context, rollback func() error) step.Rollback {
	if ctx.Done() == nil {
		return outcomeOf(rollback())
	}
	outcome := make(chan step.Rollback, 1)
	done := make(chan struct{})
	go func() {
		defer close(done)
		outcome <- outcomeOf(rollback())
	}()
	ctxend.Await(ctx, done, 0)
	select {
	case known := <-outcome:
		return known
	default:
		return step.RollbackUnknown
	}
}

func outcomeOf(rollbackErr error) step.Rollback {
	switch {
	case rollbackErr == nil:
		return step.RollbackSucceeded
	case errors.Is(rollbackErr, sql.ErrTxDone): // the body or the context has ended the transaction
		return step.RollbackUnknown
	}
	return step.RollbackFailed
}
