package retryhttp

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"github.com/retrykit/retrykit/internal/step"
)

// shouldBuffer reports whether a break in resp's body is to be a failed attempt.
func (x *exchange) shouldBuffer(resp *http.Response) bool {
	if resp.StatusCode/100 != 2 || resp.Body == http.NoBody || resp.ContentLength > x.Buffer {
		return false
	}
	// A PUT or a DELETE does no harm twice, but its repeat may get another answer.
	sameAnswer := x.keyed || (x.req.Method != http.MethodPut && x.req.Method != http.MethodDelete)
	mediaType, _, _ := strings.Cut(get(resp.Header, "Content-Type"), ";")
	isStream := strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream")
	return x.idempotent && canReplayBody(x.req) && !forbidsRetry(resp.Header) && sameAnswer && !isStream
}

// A bufferedBody gives the bytes that were read inside the attempt, and then the rest.
type bufferedBody struct {
	head  bytes.Buffer
	rest  io.ReadCloser
	whole bool // rest has reached its end
}

// trustedLength is the most that is allocated on the word of a Content-Length.
const trustedLength = 16 << 10

// buffer reads up to limit bytes of resp's body ahead.
func buffer(resp *http.Response, limit int64) error {
	b := &bufferedBody{rest: resp.Body}
	b.head.Grow(int(min(max(resp.ContentLength, 0), trustedLength)) + bytes.MinRead)
	n, err := b.head.ReadFrom(io.LimitReader(b.rest, limit))
	if err != nil {
		return err
	}
	b.whole = n < limit
	resp.Body = b
	return nil
}

func (b *bufferedBody) Read(p []byte) (int, error) {
	if b.head.Len() > 0 || b.whole {
		return b.head.Read(p)
	}
	return b.rest.Read(p)
}

func (b *bufferedBody) Close() error { return b.rest.Close() }

// isBufferedWhole reports whether body can no longer break.
func isBufferedWhole(body io.ReadCloser) bool {
	if scoped, ok := body.(*step.ScopedBody); ok {
		body = scoped.ReadCloser
	}
	buffered, ok := body.(*bufferedBody)
	return ok && buffered.whole
}
