package retrysql

// This file keeps a Once inside another, with the same key, from waiting for itself.

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/internal/ctxend"
)

var errHeldAbove = errors.New("retrysql: a Once further out holds this key, so this one would wait for ever: " +
	"give it another Operation, or call its function with the outer transaction")

// A holder is a Once whose fn is running.
type holder struct {
	ledger   *table
	released atomic.Bool
}

// holderKey is a context key: a key's digest.
type holderKey string

// hold returns a context that shows the key as held, until release is called.
func hold(ctx context.Context, ledger *table, d digests) (_ context.Context, release func()) {
	h := &holder{ledger: ledger}
	return context.WithValue(ctx, holderKey(d.key), h), func() { h.released.Store(true) }
}

// holderOf returns nil unless ctx is from a Once that holds the key.
func holderOf(ctx context.Context, d digests) *holder {
	if h, ok := ctx.Value(holderKey(d.key)).(*holder); ok && !h.released.Load() {
		return h
	}
	return nil
}

// nestedWait bounds the claim of a key that another Ledger holds further out. Only
// the wait tells whether the two have one table or two.
const nestedWait = 2 * time.Second

func (c claim[X]) takeUnlessHeldAbove(ctx context.Context) (entry, error) {
	if holderOf(ctx, c.digests) == nil {
		return c.take(ctx)
	}
	bounded, cancel := context.WithTimeout(ctx, nestedWait)
	defer cancel()
	found, err := c.take(bounded)
	if err != nil && ctxend.Err(bounded) != nil && ctxend.Err(ctx) == nil {
		err = errHeldAbove
	}
	return found, err
}
