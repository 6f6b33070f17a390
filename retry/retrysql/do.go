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
// undone. So fn is not run again once it has sent a write through retryhttp or
// retrygrpc, or once an item of a batch has succeeded under its context. Anything that
// no adapter sees may be repeated.
//
// A loop under fn's context does not retry a [Conflict], whatever its If says,
// since only a new transaction can succeed. A call of this package under that
// context has a transaction of its own, and retries its own conflicts. Once that has
// committed, fn is not run again, unless the inner call was [Once], its transaction was
// read-only, or its policy was Idempotent.
//
// A failed COMMIT is known to have rolled back only if its error is a
// [Conflict], an integrity violation, or the driver's word that the transaction
// had already failed. Any other matches [retry.ErrOutcomeUnknown].
func DoValue[X, T any](ctx context.Context, p retry.Policy, tx Transactor[X],
	fn func(context.Context, X) (T, error),
) (T, error) {
	return doValue(ctx, &p, tx, fn)
}

func doValue[X, T any](ctx context.Context, p *retry.Policy, tx Transactor[X],
	fn func(context.Context, X) (T, error),
) (T, error) {
	if p.Idempotent || step.TransactionOf(ctx) == nil {
		return repeat(ctx, p, tx, fn, nil)
	}
	// The call is inside another transaction's body, whose retry would commit it again.
	note := step.BeginNote(ctx, mark.Committed, nil)
	maybeCommitted := false
	defer func() { note.End(maybeCommitted) }()
	return repeat(ctx, p, tx, fn, func(_ context.Context, a attempt[T]) attempt[T] {
		if !a.readOnly && (a.err == nil || a.lostCommit != nil) {
			maybeCommitted = true
		}
		return a
	})
}

// Run is [DoValue] for a function that has no result.
func Run[X any](ctx context.Context, p retry.Policy, tx Transactor[X], fn func(context.Context, X) error) error {
	_, err := doValue(ctx, &p, tx, func(ctx context.Context, x X) (struct{}, error) {
		return struct{}{}, fn(ctx, x)
	})
	return err
}

// repeat is DoValue, in which settle may change what came of each attempt. settle may be nil.
func repeat[X, T any](ctx context.Context, p *retry.Policy, tx Transactor[X],
	fn func(context.Context, X) (T, error), settle func(context.Context, attempt[T]) attempt[T],
) (T, error) {
	eof := filterEOF(p)
	defaults.Fill(p)
	var call struct { // one allocation for a call that succeeds at once
		loop  step.AdapterCall
		notes step.Notes
		first body[X, T]
	}
	call.notes = step.Notes{Context: ctx, Private: p.Idempotent}
	call.loop = step.AdapterCall{Context: ctx, Notes: &call.notes}
	return retry.Do(&call.loop, *p, func(attemptCtx context.Context, n int) (T, bool, error) {
		b := &call.first
		if n > 1 {
			b = new(body[X, T])
		}
		a := b.transact(ctx, attemptCtx, tx, fn)
		if settle != nil {
			a = settle(attemptCtx, a)
		}
		if a.err == nil {
			return a.value, true, nil
		}
		return a.value, true, &step.Failure{
			Err:            eof.apply(a.err, a.ownEOF && ctxend.Err(attemptCtx) == nil),
			OwnTransaction: true, Throttled: p.Host != nil && Conflict(a.err), Settled: a.settled, HarmlessTwice: a.harmlessTwice,
		}
	})
}
