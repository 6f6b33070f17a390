package retrytest

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

var (
	errRehearsal = errors.New("retrytest: rolling back the first of two runs")
	errSwallowed = fmt.Errorf("retrytest: the Transactor returned nil for a body that failed: %w", retry.ErrOutcomeUnknown)
	errLost      = fmt.Errorf("retrytest: the reply to COMMIT was lost: %w", driver.ErrBadConn)
)

// Twice runs each body to its end, rolls that back, and runs it again in a new
// transaction. A correct body leaves the same result as one run. One with a side
// effect outside the transaction has that effect twice, for your test to see.
//
// A body that fails is not run again. If the second transaction cannot begin,
// that is an ordinary failed attempt, and no unknown outcome.
func Twice[X any](tx retrysql.Transactor[X]) retrysql.Transactor[X] {
	return func(ctx context.Context, body func(X) error) error {
		rehearsed := false
		err := tx(ctx, func(x X) error {
			if err := body(x); err != nil {
				return err
			}
			rehearsed = true
			return errRehearsal
		})
		switch {
		case !rehearsed:
			return err
		case err == nil:
			return errSwallowed
		}

		begun := false
		err = tx(ctx, func(x X) error {
			begun = true
			return body(x)
		})
		if !begun {
			return &adapter.NotBegun{Err: err}
		}
		return err
	}
}

// LoseCommit commits, and then reports a lost connection, so that the call ends
// in [retry.ErrOutcomeUnknown] with its write in place. Any other failure comes
// through as it is.
func LoseCommit[X any](tx retrysql.Transactor[X]) retrysql.Transactor[X] {
	return func(ctx context.Context, body func(X) error) error {
		if err := tx(ctx, body); err != nil {
			return err
		}
		return errLost
	}
}
