package retrysql

import (
	"context"
	"time"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/step"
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
// A loop under fn's context does not retry a [Conflict], whatever its If says,
// since only a new transaction can succeed. A call of this package under that
// context has a transaction of its own, and retries its own conflicts.
//
// A failed COMMIT is known to have rolled back only if its error is a
// [Conflict], an integrity violation, or the driver's word that the transaction
// had already failed. Any other matches [retry.ErrOutcomeUnknown].
func DoValue[X, T any](ctx context.Context, p retry.Policy, tx Transactor[X],
	fn func(context.Context, X) (T, error),
) (T, error) {
	return repeat(ctx, &p, tx, fn, nil)
}

// Run is [DoValue] for a function that has no result.
func Run[X any](ctx context.Context, p retry.Policy, tx Transactor[X], fn func(context.Context, X) error) error {
	_, err := DoValue(ctx, p, tx, func(ctx context.Context, x X) (struct{}, error) {
		return struct{}{}, fn(ctx, x)
	})
	return err
}

// repeat is DoValue, in which settle may change what came of each attempt. settle may be nil.
func repeat[X, T any](ctx context.Context, p *retry.Policy, tx Transactor[X],
	fn func(context.Context, X) (T, error), settle func(context.Context, attempt[T]) attempt[T],
) (T, error) {
	defaultIf := p.If == nil
	eof := filterEOF(p)
	defaults.Fill(p)
	return retry.Do(ctx, *p, func(attemptCtx context.Context, _ int) (T, bool, error) {
		a := transact(ctx, attemptCtx, tx, fn)
		if settle != nil {
			a = settle(attemptCtx, a)
		}
		if a.err == nil {
			return a.value, true, nil
		}
		stopsAt := mark.UnsafeWrite
		if defaultIf { // a policy's own If is the caller's word that a plain client's POST is safe
			stopsAt |= mark.PlainWrite
		}
		if !Conflict(a.err) {
			stopsAt |= mark.PartlyDone
		}
		return a.value, true, &step.Failure{
			Err:            eof.apply(a.err, a.ownEOF && ctxend.Err(attemptCtx) == nil),
			OwnTransaction: true, Settled: a.settled, StopsAt: stopsAt,
		}
	})
}
