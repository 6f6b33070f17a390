package retryhttp

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/retrykit/retrykit/internal/ctxend"
)

// park reads a failure's body into memory, within drain's bounds, which frees its
// connection. It reports whether that was all. Either way the body stays readable.
func park(ctx context.Context, resp *http.Response) (whole bool) {
	if resp.Body == http.NoBody {
		return true
	}
	b := &parkedBody{rest: resp.Body, read: make(chan struct{})}
	resp.Body = b
	go func() {
		defer close(b.read)
		_, b.err = io.CopyN(&b.head, b.rest, drainBytes+1)
	}()
	ctxend.Await(ctx, b.read, drainTime)
	select {
	case <-b.read:
	default:
		return false
	}
	if b.err != nil {
		discard(ctx, b.rest)
		b.rest = http.NoBody
	}
	return b.err != nil
}

// A parkedBody gives the bytes that park has read, and then the rest.
type parkedBody struct {
	read chan struct{} // closed when head and err are set
	head bytes.Buffer
	err  error // with which the reading ended, or nil if there is more
	rest io.ReadCloser
}

func (b *parkedBody) Read(p []byte) (int, error) {
	<-b.read
	switch {
	case b.head.Len() > 0:
		return b.head.Read(p)
	case b.err != nil:
		return 0, b.err
	}
	return b.rest.Read(p)
}

func (b *parkedBody) Close() error { return b.rest.Close() }
