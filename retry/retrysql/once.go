package retrysql

import (
	"bytes"
	"context"
	"fmt"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/jsoncheck"
	"github.com/retrykit/retrykit/retry"
)

// Once is [DoValue], with its defaults, for work that must commit at most once for
// a key, in any number of processes. The key, fn's writes and fn's result commit
// in one transaction, so no crash can part them.
//
// If the key has been committed, fn is not called and the stored result is
// returned, or [ErrKeyReused] if it came with another Request. If another
// transaction holds the key, Once waits for it. Some isolation levels end that wait
// with a [Conflict], so a policy's own If should match those. A COMMIT whose
// outcome is unknown is retried, as under [retry.Idempotent]: the next attempt
// finds the key, or does the work. If the database had refused that COMMIT, as a
// deferred trigger does, a free key settles the doubt, and the error is the
// database's. An unknown outcome in fn's own error is final.
//
// Only a success is stored: fn's error or panic leaves the key free. To remember a
// refusal, return it as a value. No error shows that the work was not done, since a
// duplicate may yet commit it, so call again with the same key.
//
// The result is stored as JSON, and the first caller too gets what was decoded from
// that. If it differs from what fn returned, as an unexported field or an int64 in
// an any does, or if it is over 4 MiB, nothing is committed and the final error
// names the field. So whatever is committed, the same program replays. A field tagged
// json:"-" is left out. Nil is the same as empty, and as a pointer to a null. A type
// that both marshals and unmarshals itself need only give the same JSON again.
//
// The result's type may gain fields or lose them. If an object of a stored result
// has both lost a key and gained one, a field may have been renamed, and the error
// matches [retry.ErrOutcomeUnknown]. So it does if the result no longer decodes, or
// if there is none because fn committed by itself.
//
// Where PostgreSQL has synchronous standbys, Once succeeds only when a COMMIT of its
// own has waited for them, in a replay too.
//
// A blank ID is [ErrNoKey], and a blank Owner or Operation another error. So is a
// key that a Once further out holds. None of them begins a transaction.
func Once[X, T any](ctx context.Context, p retry.Policy, l *Ledger[X], key Key,
	fn func(context.Context, X) (T, error),
) (zero T, _ error) {
	if err := key.validate(); err != nil {
		return zero, err
	}
	o := &once[X, T]{ledger: l, digests: key.digests(), fn: fn}
	if outer := holderOf(ctx, o.digests); outer != nil && outer.ledger == &l.table {
		return zero, errHeldAbove
	}
	return repeat(ctx, &p, l.tx, withResult[X, T](o.body), o.settle)
}

// A once is a call of Once, through all its attempts.
type once[X, T any] struct {
	ledger  *Ledger[X]
	digests digests
	fn      func(context.Context, X) (T, error)

	verdict error // the error of the last COMMIT, if the database seems to have refused it

	// Of the latest attempt.
	replay      *T   // the stored result, if it has been read and no standby is waited for
	hasStandbys bool // COMMIT waits for them
	settled     bool // the key is free, so verdict's COMMIT has not committed
}

func (o *once[X, T]) body(ctx context.Context, x X) (zero T, _ error) {
	claim := newClaim(o.ledger, x, o.digests)
	found, err := claim.takeUnlessHeldAbove(ctx)
	o.hasStandbys = found.hasStandbys
	switch {
	case err != nil:
		return zero, err
	case !found.ours:
		return o.recall(ctx, claim, found)
	case o.verdict != nil:
		o.settled = true
		return zero, o.verdict
	}
	return o.work(ctx, claim)
}

// work runs fn under a claim that is ours, and stores its result.
func (o *once[X, T]) work(ctx context.Context, c claim[X]) (zero T, _ error) {
	holding, release := hold(ctx, &o.ledger.table, o.digests)
	defer release()
	v, err := o.fn(holding, c.tx)
	if err != nil {
		return zero, err
	}
	stored, decoded, err := encodeResult(v)
	if err != nil {
		return zero, retry.Permanent(fmt.Errorf("retrysql: the result, a %T, cannot be stored: %w", v, err))
	}
	return decoded, c.store(ctx, stored)
}

var errNoResult = fmt.Errorf("retrysql: %w: the key was committed without a result, "+
	"as happens if fn commits by itself", retry.ErrOutcomeUnknown)

// recall returns the result of a key that has been committed.
func (o *once[X, T]) recall(ctx context.Context, c claim[X], committed entry) (zero T, _ error) {
	switch {
	case !bytes.Equal(committed.request, o.digests.request):
		return zero, retry.Permanent(ErrKeyReused)
	case committed.result == nil:
		return zero, errNoResult
	}
	v, err := jsoncheck.Decode[T](committed.result)
	if err != nil {
		return zero, fmt.Errorf("retrysql: %w: the key was committed, but its result no longer decodes as a %T: %w",
			retry.ErrOutcomeUnknown, v, err)
	}
	if committed.hasStandbys {
		return v, c.makeCommitWait(ctx)
	}
	o.replay = &v
	return v, nil
}

// settle says what came of an attempt under ctx, now that its transaction has ended.
func (o *once[X, T]) settle(ctx context.Context, a attempt[T]) attempt[T] {
	if o.replay != nil { // which is true however this transaction has ended
		return attempt[T]{value: *o.replay}
	}
	if a.err == nil && o.hasStandbys {
		// lib/pq's cancel ends the wait for the standbys, and COMMIT then reports success.
		if ended := ctxend.Err(ctx); ended != nil {
			a = unknownCommit[T](ended)
		}
	}
	if o.settled {
		a.settled = true
		o.settled = false
		o.verdict = nil
	}
	if isVerdict(a.lostCommit) {
		o.verdict = a.lostCommit
	}
	return harmlessTwice(ctx, a)
}
