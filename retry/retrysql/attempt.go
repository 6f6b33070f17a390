package retrysql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/retry"
)

// An attempt is what came of one transaction.
type attempt[T any] struct {
	value      T // zero unless it has committed
	err        error
	ownEOF     bool // err is as fromBody describes
	commitLost bool // err is COMMIT's, and its outcome is unknown
}

// transact makes one attempt under ctx, which is callCtx or derived from it.
func transact[X, T any](callCtx, ctx context.Context, tx Transactor[X], fn func(context.Context, X) (T, error)) attempt[T] {
	var body struct {
		value     T
		err       error
		succeeded bool
	}
	err := tx(ctx, func(x X) error {
		body.value, body.err = fn(ctx, x)
		if body.err == nil {
			body.err = ctxend.Err(ctx) // a rollback has a known outcome; a late COMMIT has not
		}
		if body.err == nil {
			body.err = callCtx.Err() // which may have cut fn's work short, and not yet have told ctx
		}
		body.succeeded = body.err == nil
		if !body.succeeded && errors.Is(body.err, io.ErrUnexpectedEOF) {
			return &maybeCut{error: body.err}
		}
		return body.err
	})
	switch {
	case !body.succeeded:
		cut, _ := errors.AsType[*maybeCut](err)
		// No driver reports a connection that is cut in a statement as io.EOF.
		ownEOF := cut != nil && cut.disproved || errors.Is(body.err, io.EOF)
		if e, ok := err.(*maybeCut); ok {
			err = e.error
		}
		return attempt[T]{err: beforeCommit(err, body.err), ownEOF: ownEOF}
	case err == nil:
		return attempt[T]{value: body.value}
	case notBegun(err):
		if e, ok := err.(*adapter.NotBegun); ok {
			err = e.Err
		}
		return attempt[T]{err: beforeCommit(err, nil)}
	case provesRollback(err):
		return attempt[T]{err: err}
	}
	return attempt[T]{err: adapter.Explain(errCommitUnknown, err), commitLost: true}
}

// idempotent returns a, for a transaction that does no harm if it commits twice.
func (a attempt[T]) idempotent() attempt[T] {
	if a.commitLost {
		a.err = retry.Idempotent(a.err)
	}
	return a
}

var notBegun = retry.As[*adapter.NotBegun]()

var (
	errCommitUnknown = fmt.Errorf("retrysql: commit: %w", retry.ErrOutcomeUnknown)
	errSwallowed     = fmt.Errorf("retrysql: the Transactor returned nil for a body that failed: %w", retry.ErrOutcomeUnknown)
	errNeverCalled   = errors.New("retrysql: the Transactor returned nil without calling its body")
)

// beforeCommit returns the error of an attempt whose body failed or never ran.
// That is the Transactor's, unless the Transactor broke its contract.
func beforeCommit(err, bodyErr error) error {
	switch {
	case err == nil && bodyErr == nil:
		return errNeverCalled
	case err == nil:
		return adapter.Explain(errSwallowed, bodyErr)
	case bodyErr != nil && reflect.ValueOf(bodyErr).Comparable() && !errors.Is(err, bodyErr):
		return errors.Join(bodyErr, err)
	}
	return err
}
