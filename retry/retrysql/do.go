package retrysql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/retry"
)

var defaults = adapter.Defaults{
	Attempts: 30,
	If:       Transient,
	Backoff:  retry.Exponential{Base: 10 * time.Millisecond},
}

// DoValue runs fn in a transaction and commits it, and tries again in a new one
// for as long as p says to. It returns the value of the attempt that committed,
// or the zero value and an error.
//
// A failed attempt is rolled back before the wait, and so is one that panics or
// whose context has ended when fn returns. fn must return the error of every
// statement, and must neither commit nor roll back. Whatever else it does is not
// undone, and may be repeated.
//
// A failed COMMIT is known to have rolled back only if its error is a
// [Conflict], an integrity violation, or the driver's word that the transaction
// had already failed. Any other matches [retry.ErrOutcomeUnknown].
func DoValue[X, T any](ctx context.Context, p retry.Policy, tx Transactor[X], fn func(context.Context, X) (T, error)) (T, error) {
	defaults.Fill(&p)
	return retry.Do(ctx, p, func(ctx context.Context, _ int) (T, bool, error) {
		v, ownEOF, err := transact(ctx, tx, fn)
		return v, !ownEOF || ctxend.Err(ctx) != nil || p.If(fromBody{err}), err
	})
}

// fromBody tells Transient that an EOF is the body's own, as a decoder gives for
// an empty or truncated column, and not a cut connection.
type fromBody struct{ error }

func (e fromBody) Unwrap() error { return e.error }

// Run is [DoValue] for a function that has no result.
func Run[X any](ctx context.Context, p retry.Policy, tx Transactor[X], fn func(context.Context, X) error) error {
	_, err := DoValue(ctx, p, tx, func(ctx context.Context, x X) (struct{}, error) { return struct{}{}, fn(ctx, x) })
	return err
}

// transact makes one attempt. ownEOF says that err is as fromBody describes.
func transact[X, T any](ctx context.Context, tx Transactor[X], fn func(context.Context, X) (T, error)) (zero T, ownEOF bool, err error) {
	var body struct {
		value     T
		err       error
		succeeded bool
	}
	err = tx(ctx, func(x X) error {
		if body.value, body.err = fn(ctx, x); body.err == nil {
			body.err = ctxend.Err(ctx) // a rollback has a known outcome; a late COMMIT has not
		}
		body.succeeded = body.err == nil
		return body.err
	})
	switch {
	case !body.succeeded:
		own, proven := err.(fromBody)
		if proven {
			err = own.error
		}
		// No driver reports a connection that is cut in a statement as io.EOF.
		return zero, proven || errors.Is(body.err, io.EOF), beforeCommit(err, body.err)
	case err == nil:
		return body.value, false, nil
	case notBegun(err):
		if e, ok := err.(*adapter.NotBegun); ok {
			err = e.Err
		}
		return zero, false, beforeCommit(err, nil)
	case provesRollback(err):
		return zero, false, err
	}
	return zero, false, adapter.Explain(errCommitUnknown, err)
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
