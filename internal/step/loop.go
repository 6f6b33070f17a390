package step

import (
	"context"
	"io"
)

// A Reply is an attempt's result that holds a connection, as a response does.
type Reply interface {
	// Drain reads on for a moment, so that the connection can be used again.
	Drain(ctx context.Context)
	// Discard closes the reply and its Scope.
	Discard(ctx context.Context)
}

// A Sender makes the attempts of one call.
type Sender interface {
	// Send makes run n, from 1, and may return a reply together with an error.
	// It pauses scope once the reply is there. With no timeout and no hedge,
	// scope is nil and the call's own context serves.
	Send(scope *Scope, n int) (Reply, error)
}

// Loop is the part of package retry that is for adapters only. P is
// retry.Policy, and H is *retry.Hedge.
type Loop[P, H any] struct {
	// Send is retry.Hedged for a reply that outlives the call. It returns the last
	// attempt's reply unless that was discarded, and discards every other.
	Send func(ctx context.Context, p P, h H, s Sender) (_ Reply, gaveUp bool, _ error)

	// Adopt is retry.NewReader for a source that a call of Send has opened at
	// offset 0, under the same policy. If that source never breaks, the reader
	// earns no budget and tells no hook, since that call has done both.
	Adopt func(ctx context.Context, p P, first io.ReadCloser, open func(context.Context, int64) (io.ReadCloser, error)) io.ReadCloser

	// Explain returns err with why before its message. It matches both.
	Explain func(why, err error) error
}

// Lent is set by package retry to its Loop, whose type cannot be named here.
// Adapters use adapter.Loop, which has the type.
var Lent any
