package retryhttp

import (
	"cmp"
	"context"
	"io"
)

// A part is the body of one response of a download.
type part struct {
	*download
	ctx     context.Context // of the attempt that reads it
	body    io.ReadCloser
	at, end int64  // the position of body's next byte, and of its end if that is known
	from    int64  // bytes before this have been delivered, and are skipped
	isFirst bool   // its response is the caller's, and may have trailers
	skipped []byte // scratch space

	unconfirmed bool // its end may be a cut
}

// Read returns no bytes while it skips, so that AttemptTimeout bounds each Read
// of the body and not the whole skip.
func (p *part) Read(buf []byte) (n int, err error) {
	switch {
	case p.at < p.from:
		if p.skipped == nil {
			p.skipped = make([]byte, 32<<10)
		}
		_, err = p.read(p.skipped[:min(int64(len(p.skipped)), p.from-p.at)])
		return 0, err
	case p.at == p.want.end:
		_, _ = p.body.Read(make([]byte, 1)) // net/http fills in the trailers when it reaches the end
		return 0, io.EOF
	}
	return p.read(buf)
}

func (p *part) read(buf []byte) (n int, err error) {
	for _, end := range [...]int64{p.end, p.want.end} {
		if end != unknown {
			buf = buf[:min(int64(len(buf)), end-p.at)]
		}
	}
	n, err = p.body.Read(buf)
	if err != nil && err != io.EOF {
		p.noteTimeout(cmp.Or(p.ctx.Err(), err))
	}
	p.at += int64(n)
	switch {
	case p.at == p.want.end && p.isFirst && err == nil:
		return n, nil // the next Read looks for trailers
	case p.at == p.want.end: // a break after the last byte is no loss
		return n, io.EOF
	case p.at == p.end, err == io.EOF && (p.end != unknown || p.want.end != unknown || p.at < p.from):
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

// Close may be called during a Read.
func (p *part) Close() error {
	discard(p.req.Context(), p.body)
	return nil
}

// A resumedBody hides the empty reads of a part that is skipping.
type resumedBody struct{ io.ReadCloser }

func (b resumedBody) Read(p []byte) (n int, err error) {
	for {
		n, err = b.ReadCloser.Read(p)
		if n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
	}
}

// A failedBody has nothing but its error.
type failedBody struct{ err error }

func (b failedBody) Read([]byte) (int, error) { return 0, b.err }
func (failedBody) Close() error               { return nil }
