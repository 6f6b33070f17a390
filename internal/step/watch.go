package step

import (
	"context"
	"sync/atomic"
)

// A Watch is the context of a request that a server is handling. It learns
// whether a loop under it has used up its retries.
type Watch struct {
	context.Context
	exhausted atomic.Bool
}

type watchKey struct{}

// Value lets [NoteExhausted] find w.
func (w *Watch) Value(key any) any {
	if key == (watchKey{}) {
		return w
	}
	return w.Context.Value(key)
}

// Exhausted reports whether NoteExhausted has been called under w.
func (w *Watch) Exhausted() bool { return w.exhausted.Load() }

// NoteExhausted tells every Watch that ctx is derived from.
func NoteExhausted(ctx context.Context) {
	if w, ok := ctx.Value(watchKey{}).(*Watch); ok {
		w.exhausted.Store(true)
		NoteExhausted(w.Context)
	}
}
