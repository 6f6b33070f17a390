package retrysql

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// An attempt is what came of one transaction.
type attempt[T any] struct {
	value         T // zero unless it has committed
	err           error
	lostCommit    error // COMMIT's own error, if its outcome is unknown
	ownEOF        bool  // err holds an EOF that is no cut connection
	readOnly      bool  // Tx began it so
	harmlessTwice bool  // lostCommit may be retried
	settled       bool  // no earlier attempt has committed
}

// A work is the caller's function, with a result or without. It spares Run the allocation of a closure.
type work[X, T any] interface {
	do(context.Context, X) (T, error)
}

type (
	withResult[X, T any] func(context.Context, X) (T, error)
	noResult[X any]      func(context.Context, X) error
)

func (fn withResult[X, T]) do(ctx context.Context, x X) (T, error)   { return fn(ctx, x) }
func (fn noResult[X]) do(ctx context.Context, x X) (struct{}, error) { return struct{}{}, fn(ctx, x) }

// A body is what a Transactor runs in one attempt.
type body[X, T any] struct {
	ctx       step.Report
	value     T
	err       error
	succeeded bool
}

// transact makes one attempt under ctx, which is callCtx or derived from it.
func (b *body[X, T]) transact(callCtx, ctx context.Context, tx Transactor[X], fn work[X, T]) attempt[T] {
	b.ctx.Begin(ctx)
	b.ctx.IsConflict = hasConflictCode
	b.ctx.IsEcho = saysTransactionEnded
	defer b.ctx.End()
	err := tx(&b.ctx, func(x X) error {
		b.value, b.err = fn.do(&b.ctx.Transaction, x)
		if b.err == nil {
			b.err = ctxend.Err(b.ctx.Context) // a rollback has a known outcome; a late COMMIT has not
		}
		if b.err == nil {
			b.err = callCtx.Err() // which may have cut fn's work short, and not yet have told ctx
		}
		b.succeeded = b.err == nil
		return b.err
	})
	switch {
	case !b.succeeded:
		return attempt[T]{err: beforeCommit(err, b.err), ownEOF: holdsOwnEOF(b.err, b.ctx.Rollback)}
	case err == nil:
		return attempt[T]{value: b.value, readOnly: b.ctx.ReadOnly}
	case notBegun(err):
		if e, ok := err.(*adapter.NotBegun); ok {
			err = e.Err
		}
		return attempt[T]{err: beforeCommit(err, nil)}
	case provesRollback(err):
		return attempt[T]{err: err}
	}
	return unknownCommit[T](err)
}

func unknownCommit[T any](err error) attempt[T] {
	return attempt[T]{err: step.Explain(errCommitUnknown, err), lostCommit: err}
}

// harmlessTwice settles a transaction that does no harm if it commits twice.
func harmlessTwice[T any](_ context.Context, a attempt[T]) attempt[T] {
	a.harmlessTwice = a.lostCommit != nil
	return a
}

var notBegun = retry.As[*adapter.NotBegun]()

var (
	errCommitUnknown = fmt.Errorf("retrysql: commit: %w", retry.ErrOutcomeUnknown)
	errSwallowed     = fmt.Errorf("retrysql: the Transactor returned nil for a body that failed: %w",
		retry.ErrOutcomeUnknown)
	errNeverCalled = errors.New("retrysql: the Transactor returned nil without calling its body")
)

// beforeCommit returns the error of an attempt whose body failed or never ran.
// That is the Transactor's, unless the Transactor broke its contract.
func beforeCommit(err, bodyErr error) error {
	switch {
	case err == nil && bodyErr == nil:
		return errNeverCalled
	case err == nil:
		return step.Explain(errSwallowed, bodyErr)
	case bodyErr != nil && reflect.ValueOf(bodyErr).Comparable() && !errors.Is(err, bodyErr):
		return errors.Join(bodyErr, err)
	}
	return err
}
