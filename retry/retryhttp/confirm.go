package retryhttp

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

// mayEndEarly reports whether only the closing of the connection ends resp's body,
// which a cut does too, and whether a request for a range can tell the two apart.
// A body that net/http decompresses has an end of its own.
func mayEndEarly(resp *http.Response) bool {
	isFramed := resp.ProtoMajor != 1 || resp.ContentLength != unknown || len(resp.TransferEncoding) > 0
	return !isFramed && !resp.Uncompressed && strings.EqualFold(get(resp.Header, "Accept-Ranges"), "bytes")
}

// confirming returns the source of an attempt under ctx, which begins with first.
func confirming(ctx context.Context, first *part) io.ReadCloser {
	first.ctx = ctx
	if !first.unconfirmed {
		return first
	}
	body := new(confirmedBody)
	body.current.Store(first)
	return body
}

// A confirmedBody asks for what follows each part that may have ended early. That is
// no retry, since most such parts are whole.
type confirmedBody struct{ current atomic.Pointer[part] }

func (b *confirmedBody) Read(buf []byte) (int, error) {
	p := b.current.Load()
	n, err := p.Read(buf)
	// A part that ends where the last one did confirms that end.
	if err != io.EOF || !p.unconfirmed || p.at == p.want.end || (p.at == p.from && !p.isFirst) {
		return n, err
	}
	if n > 0 { // the next Read finds the end again
		return n, nil
	}
	_ = p.Close() // its connection may be the only one allowed
	if err := p.awaitTurn(p.ctx); err != nil {
		return 0, err
	}
	p.confirms = true
	next, err := p.fetchRest(p.ctx, p.at)
	if err != nil {
		return 0, err
	}
	if next == nil {
		return 0, io.EOF
	}
	next.ctx = p.ctx
	b.current.Store(next)
	if err := p.ctx.Err(); err != nil { // so Close may have missed next
		_ = next.Close()
		return 0, err
	}
	return 0, nil
}

// Close may be called during a Read.
func (b *confirmedBody) Close() error { return b.current.Load().Close() }
