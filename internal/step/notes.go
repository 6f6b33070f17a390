package step

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/retrykit/retrykit/internal/mark"
)

// Notes is the context that a loop gives to its attempts. An adapter under it notes
// there what is not safe to do twice, so that the loop learns of it whatever error the
// attempt returns. A note goes to every loop further out too.
type Notes struct {
	context.Context
	Private bool // no side effect that is noted here goes further out

	keyApplied atomic.Bool          // a send with an idempotency key has succeeded
	book       atomic.Pointer[book] // made for the first note, which most calls never get
}

type book struct {
	mu      sync.Mutex
	pending map[*Note]bool
	kept    []*Note         // the first of each side effect
	keys    map[string]bool // the idempotency keys whose sends may have been applied
}

type notesKey struct{}

// Value lets an adapter find n.
func (n *Notes) Value(key any) any {
	if key == (notesKey{}) {
		return n
	}
	return n.Context.Value(key)
}

func notesOf(ctx context.Context) *Notes {
	n, _ := ctx.Value(notesKey{}).(*Notes)
	return n
}

// HasNotes reports whether there is a loop above ctx that takes notes.
func HasNotes(ctx context.Context) bool { return notesOf(ctx) != nil }

// HideNotes returns a context under which nothing is noted for the loops above ctx, and
// whether that is another one than ctx.
func HideNotes(ctx context.Context) (_ context.Context, hidden bool) {
	if !HasNotes(ctx) {
		return ctx, false
	}
	return context.WithValue(ctx, notesKey{}, nil), true
}

// write calls change with n's book, under its lock.
func (n *Notes) write(change func(*book)) {
	if n.book.Load() == nil {
		n.book.CompareAndSwap(nil, &book{pending: map[*Note]bool{}, keys: map[string]bool{}})
	}
	n.update(change)
}

// update is write that does nothing if there is no book. n may be nil.
func (n *Notes) update(change func(*book)) {
	if n.IsBlank() {
		return
	}
	b := n.book.Load()
	b.mu.Lock()
	defer b.mu.Unlock()
	change(b)
}

// IsBlank reports whether nothing has ever been noted in n, which may be nil.
func (n *Notes) IsBlank() bool { return n == nil || n.book.Load() == nil }

// Find returns a note of one of the side effects, or nil. n may be nil.
func (n *Notes) Find(effects mark.Flags) (found *Note) {
	if n.IsBlank() {
		return nil
	}
	n.update(func(b *book) {
		for _, note := range slices.AppendSeq(slices.Clip(b.kept), maps.Keys(b.pending)) {
			if found == nil && note.Effect.Has(effects) {
				found = note
			}
		}
	})
	return found
}

// Forget drops the side effects that have been noted so far. The loops further out keep
// theirs. n may be nil.
func (n *Notes) Forget() {
	if n.IsBlank() {
		return
	}
	n.update(func(b *book) {
		clear(b.pending)
		b.kept = nil
	})
}

// A Note is one side effect.
type Note struct {
	Effect mark.Flags
	What   string // names the request; may be empty

	takers []*Notes
}

// BeginNote notes work that is about to begin, since a goroutine may still be at it when
// its attempt ends. It returns nil if there is no loop above ctx.
func BeginNote(ctx context.Context, effect mark.Flags, what func() string) *Note {
	n := notesOf(ctx)
	if n == nil {
		return nil
	}
	note := &Note{Effect: effect}
	if what != nil {
		note.What = what()
	}
	for ; n != nil; n = notesOf(n.Context) {
		note.takers = append(note.takers, n)
		n.write(func(b *book) { b.pending[note] = true })
		if n.Private {
			break
		}
	}
	return note
}

// End keeps the note if its work may have been applied, and otherwise withdraws it. note may be nil.
func (note *Note) End(maybeApplied bool) {
	if note == nil {
		return
	}
	isAlike := func(other *Note) bool { return other.Effect == note.Effect }
	for _, n := range note.takers {
		n.update(func(b *book) {
			if maybeApplied && b.pending[note] && !slices.ContainsFunc(b.kept, isAlike) {
				b.kept = append(b.kept, note)
			}
			delete(b.pending, note)
		})
	}
}

// ErrKeyMaybeApplied goes into the error of a call in which a send with an idempotency
// key may have been applied. It matches retry.ErrOutcomeUnknown, but stops no retry.
var ErrKeyMaybeApplied = mark.With(mark.Harmless,
	fmt.Errorf("%w, since a send with an idempotency key may have been applied", mark.ErrOutcomeUnknown))

// mostKeys bounds the memory of a long call. With more, the one doubt that stands for
// the rest is never settled.
const mostKeys = 1024

// NoteKeyMaybeApplied tells the loops above ctx that a send with key may have been applied.
func NoteKeyMaybeApplied(ctx context.Context, key string) {
	for n := notesOf(ctx); n != nil; n = notesOf(n.Context) {
		n.write(func(b *book) {
			if len(b.keys) < mostKeys {
				b.keys[key] = true
			} else if !b.keys[key] {
				b.keys[""] = true
			}
		})
	}
}

// NoteKeySettled tells the loops above ctx that the server has said what came of key.
func NoteKeySettled(ctx context.Context, key string, applied bool) {
	for n := notesOf(ctx); n != nil; n = notesOf(n.Context) {
		n.update(func(b *book) { delete(b.keys, key) })
		if applied {
			n.keyApplied.Store(true)
		}
	}
}

// HasWrite reports whether any write that was noted in n was applied or may have been, with a key or without.
func (n *Notes) HasWrite() bool {
	return n.keyApplied.Load() || n.HasKeyMaybeApplied() || n.Find(mark.SideEffects) != nil
}

// HasKeyMaybeApplied reports whether such a send has been noted, and not settled. n may be nil.
func (n *Notes) HasKeyMaybeApplied() (has bool) {
	n.update(func(b *book) { has = len(b.keys) > 0 })
	return has
}
