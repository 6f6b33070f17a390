package retrysql

import (
	"context"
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
	return repeat(ctx, &p, tx, fn, nil)
}

// Run is [DoValue] for a function that has no result.
func Run[X any](ctx context.Context, p retry.Policy, tx Transactor[X], fn func(context.Context, X) error) error {
	_, err := DoValue(ctx, p, tx, func(ctx context.Context, x X) (struct{}, error) { return struct{}{}, fn(ctx, x) })
	return err
}

// repeat is DoValue, in which settle may change what came of each attempt. settle may be nil.
func repeat[X, T any](ctx context.Context, p *retry.Policy, tx Transactor[X], fn func(context.Context, X) (T, error), settle func(attempt[T]) attempt[T]) (T, error) {
	ownEOF := showOwnEOF(p)
	defaults.Fill(p)
	return retry.Do(ctx, *p, func(attemptCtx context.Context, _ int) (T, bool, error) {
		a := transact(ctx, attemptCtx, tx, fn)
		if settle != nil {
			a = settle(a)
		}
		isOwn := a.ownEOF && ctxend.Err(attemptCtx) == nil
		if ownEOF == nil {
			return a.value, !isOwn || Transient(fromBody{a.err}), a.err
		}
		*ownEOF = isOwn
		return a.value, true, a.err
	})
}

// showOwnEOF makes the user's If see an error as fromBody while the flag is set,
// so that it is asked once. With no If it returns nil, which spares two allocations.
func showOwnEOF(p *retry.Policy) (flag *bool) {
	retries := p.If
	if retries == nil {
		return nil
	}
	ownEOF := new(bool)
	p.If = func(err error) bool {
		if *ownEOF {
			err = fromBody{err}
		}
		return retries(err)
	}
	return ownEOF
}

// fromBody tells Transient that an EOF is the body's own, as a decoder gives for
// an empty or truncated column, and not a cut connection.
type fromBody struct{ error }

func (e fromBody) Unwrap() error { return e.error }
