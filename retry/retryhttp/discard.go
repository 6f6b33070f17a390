package retryhttp

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/step"
)

const (
	// Past either bound, a new connection is cheaper than the rest of the body.
	drainBytes = 256 << 10
	drainTime  = 100 * time.Millisecond

	closeTime = 100 * time.Millisecond // how long a Close is waited for
)

// drain reads what it can of body within the bounds, so that its connection can be
// used again. discard ends a Read that has stalled.
func drain(ctx context.Context, body io.Reader) {
	if body == http.NoBody {
		return
	}
	ctx, done := context.WithTimeout(ctx, drainTime)
	go func() {
		defer done()
		_, _ = io.CopyN(io.Discard, body, drainBytes+1) // the extra byte finds the end
	}()
	<-ctx.Done()
}

// discard closes body, but does not wait for a Close that blocks, as it can on
// an HTTP/2 connection whose peer has stopped reading.
func discard(ctx context.Context, body io.Closer) {
	if body == http.NoBody {
		return
	}
	if scoped, ok := body.(*step.ScopedBody); ok {
		defer scoped.Scope.Close()
	}
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = body.Close()
	}()
	ctxend.Await(ctx, closed, closeTime)
}

// closeIfSuperseded closes the body of a hedged copy's failure as soon as the race
// has no use for it. It may hold the connection that the other copy waits for.
func closeIfSuperseded(attempt context.Context, body io.Closer) {
	context.AfterFunc(attempt, func() {
		if context.Cause(attempt) == step.ErrSuperseded {
			_ = body.Close()
		}
	})
}
