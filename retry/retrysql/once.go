package retrysql

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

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
// finds the key, or does the work. An unknown outcome in fn's own error is final.
//
// Only a success is stored: fn's error or panic leaves the key free. To remember a
// refusal, return it as a value. No error shows that the work was not done, since a
// duplicate may yet commit it, so call again with the same key.
//
// The result is stored as JSON. The first caller too gets what was decoded from
// that, so a replay never differs from the first answer, and a field that JSON
// leaves out is lost to both. A result that does not encode and decode, or is over
// 4 MiB, is a final error, and nothing is committed. If a key was committed with a
// result that no longer decodes, or with none because fn committed by itself, the
// error matches [retry.ErrOutcomeUnknown].
//
// A blank ID is [ErrNoKey], and a blank Owner or Operation another error. None of
// them begins a transaction.
func Once[X, T any](ctx context.Context, p retry.Policy, l *Ledger[X], key Key,
	fn func(context.Context, X) (T, error),
) (zero T, _ error) {
	if err := key.validate(); err != nil {
		return zero, err
	}
	digests := key.digests()
	var replay *T // the stored result, once it has been read
	body := func(ctx context.Context, x X) (T, error) {
		claim := newClaim(l, x, digests)
		committed, err := claim.take(ctx)
		if err != nil {
			return zero, err
		}
		if committed == nil {
			return work(ctx, claim, fn)
		}
		v, err := recall[T](committed, digests)
		if err == nil {
			replay = &v
		}
		return v, err
	}
	return repeat(ctx, &p, l.tx, body, func(a attempt[T]) attempt[T] {
		if replay != nil { // which is true however this transaction has ended
			return attempt[T]{value: *replay}
		}
		return a.idempotent()
	})
}

const maxResultBytes = 4 << 20

// work runs fn under a claim that is ours, and stores its result.
func work[X, T any](ctx context.Context, c claim[X], fn func(context.Context, X) (T, error)) (decoded T, _ error) {
	v, err := fn(ctx, c.tx)
	if err != nil {
		return decoded, err
	}
	result, err := json.Marshal(&v) // a pointer, so that a MarshalJSON on either receiver is used
	switch {
	case err != nil:
	case len(result) > maxResultBytes:
		err = fmt.Errorf("its JSON has %d bytes, and the limit is 4 MiB", len(result))
	default:
		err = json.Unmarshal(result, &decoded)
	}
	if err != nil {
		return decoded, retry.Permanent(fmt.Errorf("retrysql: the result, a %T, cannot be stored: %w", v, err))
	}
	return decoded, c.store(ctx, result)
}

var errNoResult = fmt.Errorf("retrysql: %w: the key was committed without a result, as happens if fn commits by itself", retry.ErrOutcomeUnknown)

// recall returns the result of a key that has been committed.
func recall[T any](committed *entry, asked digests) (v T, _ error) {
	switch {
	case !bytes.Equal(committed.request, asked.request):
		return v, retry.Permanent(ErrKeyReused)
	case committed.result == nil:
		return v, errNoResult
	}
	if err := json.Unmarshal(committed.result, &v); err != nil {
		return v, fmt.Errorf("retrysql: %w: the key was committed, but its result no longer decodes as a %T: %w", retry.ErrOutcomeUnknown, v, err)
	}
	return v, nil
}
