package retryhttp

import (
	"context"
	"io"
	"net/http"
	"time"
)

// Past either bound, a new connection is cheaper than the rest of the body.
const (
	drainBytes = 256 << 10
	drainTime  = 100 * time.Millisecond
)

// drain reads what it can of body within the bounds, and closes it.
func drain(ctx context.Context, body io.ReadCloser) {
	defer body.Close() // which also ends a Read that has stalled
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

// releaseOnClose returns body, which calls release once it has been closed.
func releaseOnClose(body io.ReadCloser, release func()) io.ReadCloser {
	if body == http.NoBody {
		release()
		return body
	}
	releasing := &releasingBody{body, release}
	if w, ok := body.(io.Writer); ok {
		return &upgradedBody{releasing, w}
	}
	return releasing
}

type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b *releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

// An upgradedBody is the two-way connection that follows a 101.
type upgradedBody struct {
	*releasingBody
	io.Writer
}

// CloseWrite is how httputil.ReverseProxy passes on a half-close.
func (b *upgradedBody) CloseWrite() error {
	if conn, ok := b.Writer.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return http.ErrNotSupported
}
