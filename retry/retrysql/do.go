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

var withDefaults = adapter.Defaults{
	Attempts: 30,
	If:       Transient,
	Backoff:  retry.Exponential{Base: 10 * time.Millisecond},
}.Fill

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
	return repeat(ctx, &p, tx, withResult[X, T](fn), nil)
}

// Run is [DoValue] for a function that has no result.
func Run[X any](ctx context.Context, p retry.Policy, tx Transactor[X], fn func(context.Context, X) error) error {
	_, err := repeat(ctx, &p, tx, noResult[X](fn), nil)
	return err
}

// repeat is DoValue. settle may change what came of each attempt. Where it is not nil,
// the caller also sees to it that no transaction further out makes this one commit twice.
func repeat[X, T any](ctx context.Context, p *retry.Policy, tx Transactor[X],
	fn work[X, T], settle func(context.Context, attempt[T]) attempt[T],
) (T, error) {
	if settle == nil && !p.Idempotent && step.TransactionOf(ctx) != nil {
		return repeatNested(ctx, p, tx, fn)
	}
	eof := filterEOF(p)
	var call struct { // one allocation for a call that succeeds at once
		loop  step.AdapterCall[retry.Policy]
		notes step.Notes
		first body[X, T]
	}
	call.notes = step.Notes{Context: ctx, Private: p.Idempotent}
	call.loop = step.AdapterCall[retry.Policy]{Context: ctx, Notes: &call.notes, WithDefaults: withDefaults}
	try := func(attemptCtx context.Context, n int) (T, bool, error) {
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
	}
	return retry.Do(&call.loop, *p, try)
}

// repeatNested is for a call inside another transaction's body, whose retry would commit it again.
func repeatNested[X, T any](ctx context.Context, p *retry.Policy, tx Transactor[X], fn work[X, T]) (T, error) {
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
