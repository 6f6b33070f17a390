package retryhttp

import (
	"context"
	"io"
	"net/http"
	"time"
)

const (
	// Past either bound, a new connection is cheaper than the rest of the body.
	drainBytes = 256 << 10
	drainTime  = 100 * time.Millisecond

	// How long a Close is waited for, and how long once the call is cancelled.
	closeTime  = 100 * time.Millisecond
	closeGrace = 10 * time.Millisecond
)

// A reply is a response that the loop may discard.
type reply http.Response

// Drain reads what it can of the body within the bounds. Discard ends a Read
// that has stalled.
func (r *reply) Drain(ctx context.Context) {
	if r.Body == http.NoBody {
		return
	}
	ctx, done := context.WithTimeout(ctx, drainTime)
	go func(body io.Reader) {
		defer done()
		_, _ = io.CopyN(io.Discard, body, drainBytes+1) // the extra byte finds the end
	}(r.Body)
	<-ctx.Done()
}

func (r *reply) Discard(ctx context.Context) { discard(ctx, r.Body) }

// discard closes body, but does not wait for a Close that blocks, as it can on
// an HTTP/2 connection whose peer has stopped reading.
func discard(ctx context.Context, body io.Closer) {
	if body == http.NoBody {
		return
	}
	if scoped, ok := body.(*scopedBody); ok {
		defer scoped.scope.Close()
	}
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = body.Close()
	}()
	select {
	case <-closed:
	case <-time.After(closeTime):
	case <-ctx.Done():
		grace := closeGrace
		if deadline, ok := ctx.Deadline(); ok {
			grace = min(grace, time.Until(deadline))
		}
		select {
		case <-closed:
		case <-time.After(grace):
		}
	}
}
