package step

import (
	"context"
	"sync"
	"sync/atomic"
)

// A Watch is the context of a request that a server is handling. It learns
// whether a loop under it has used up its retries.
type Watch struct {
	context.Context
	exhaustions atomic.Int64
	advice      sync.Map // what servers further down have said of when to retry, as a set
}

type watchKey struct{}

// Value lets the loop and the adapters find w.
func (w *Watch) Value(key any) any {
	if key == (watchKey{}) {
		return w
	}
	return w.Context.Value(key)
}

// eachWatch calls visit with every Watch that ctx is derived from.
func eachWatch(ctx context.Context, visit func(*Watch)) {
	if w, ok := ctx.Value(watchKey{}).(*Watch); ok {
		visit(w)
		eachWatch(w.Context, visit)
	}
}

// Exhausted reports whether an [Exhaustion] under w still stands.
func (w *Watch) Exhausted() bool { return w.exhaustions.Load() > 0 }

// An Exhaustion is one loop's word that it has used up its retries.
type Exhaustion struct{ watch atomic.Pointer[Watch] }

// Note tells every Watch that ctx is derived from.
func (e *Exhaustion) Note(ctx context.Context) {
	eachWatch(ctx, func(w *Watch) {
		e.watch.CompareAndSwap(nil, w)
		w.exhaustions.Add(1)
	})
}

// Withdraw undoes Note, when a loop further out goes on. e may be nil.
func (e *Exhaustion) Withdraw() {
	if e == nil {
		return
	}
	if innermost := e.watch.Swap(nil); innermost != nil {
		eachWatch(innermost, func(w *Watch) { w.exhaustions.Add(-1) })
	}
}

// NoteAdvice tells every Watch that ctx is derived from what a server has said of
// when to retry, so that a handler which passes it on is not taken for its author.
func NoteAdvice(ctx context.Context, advice string) {
	eachWatch(ctx, func(w *Watch) { w.advice.Store(advice, true) })
}

// Heard reports whether NoteAdvice has been given advice under w.
func (w *Watch) Heard(advice string) bool {
	_, heard := w.advice.Load(advice)
	return heard
}
