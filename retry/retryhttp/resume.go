package retryhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// ErrChanged says that the resource changed, so its body cannot be resumed. What
// was read before it is all of the old version. To get the new one, start again.
var ErrChanged = errors.New("retryhttp: the resource changed, so its body cannot be resumed")

// A download is the body of one response, through all the requests for it.
// Positions count from the start of the resource.
type download struct {
	base    http.RoundTripper
	req     *http.Request
	version version
	want    span // what the caller is to get; filled in once its end is known
	ranged  bool // the caller asked for a range
	silent  bool // the last attempt timed out
}

// makeResumable gives resp a body that goes on where it broke, if that is safe.
func makeResumable(resp *http.Response, x *exchange, p retry.Policy) {
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusPartialContent || resp.Body == http.NoBody {
		return
	}
	version, strong := versionOf(resp)
	want, err := spanOf(resp)
	if !strong || err != nil {
		return
	}
	d := &download{base: x.base, req: x.req, version: version, want: want, ranged: resp.StatusCode == http.StatusPartialContent}
	hook := p.OnRetry
	p.OnRetry = func(ctx context.Context, e retry.Event) {
		if d.silent = errors.Is(e.Err, retry.ErrAttemptTimeout); hook != nil {
			hook(ctx, e)
		}
	}
	first := &part{download: d, body: resp.Body, at: want.start, end: want.end, trailers: len(resp.Trailer) > 0}
	resp.Body = resumedBody{adapter.Loop.Adopt(x.req.Context(), p, first, d.open)}
}

// open asks for the rest of the body.
func (d *download) open(ctx context.Context, delivered int64) (io.ReadCloser, error) {
	from := d.want.start + delivered
	if from == d.want.end {
		return http.NoBody, nil
	}
	resp, err := roundTrip(d.base, d.request(ctx, from))
	if err != nil {
		return nil, err
	}
	got, err := d.check(resp, from)
	if err != nil || from == d.want.end {
		discard(d.req.Context(), resp.Body)
		return http.NoBody, err
	}
	return &part{download: d, body: resp.Body, at: got.start, end: got.end, from: from, partial: resp.StatusCode != http.StatusOK}, nil
}

func (d *download) request(ctx context.Context, from int64) *http.Request {
	req := d.req.Clone(ctx)
	// HTTP/2 would send every retry down a connection that has gone silent. Close
	// retires the connection that this one takes, and spares its other streams.
	req.Close = req.Close || d.silent
	if d.version.decoded {
		return req // net/http is decompressing, so our positions are not the server's
	}
	header := http.Header{}
	maps.Copy(header, req.Header)
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return strings.EqualFold(name, "Range") || strings.EqualFold(name, "If-Range")
	})
	wanted := fmt.Sprintf("bytes=%d-", from)
	if d.ranged {
		wanted += fmt.Sprint(d.want.end - 1)
	}
	header.Set("Range", wanted)
	header.Set("If-Range", d.version.validator)
	req.Header = header
	return req
}

// check returns what resp holds, if that is the same version and includes from.
func (d *download) check(resp *http.Response, from int64) (got span, err error) {
	switch resp.StatusCode {
	case http.StatusOK, http.StatusPartialContent:
		if got, err = spanOf(resp); err != nil {
			return got, retry.Permanent(err)
		}
	case http.StatusRequestedRangeNotSatisfiable:
		// A body of unknown length may have broken just after its last byte.
		if total, ok := unsatisfiedTotal(resp.Header); ok && total == from && d.want.total == unknown && !d.version.contradictedBy(resp) {
			d.want.end, d.want.total = total, total
			return d.want, nil
		}
		fallthrough
	case http.StatusPreconditionFailed:
		return got, retry.Permanent(fmt.Errorf("%w: %w", ErrChanged, CheckStatus(resp)))
	default:
		err = &StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
		if forbidsRetry(resp.Header) {
			err = &step.Veto{Why: errToldNotTo, Err: err}
		}
		return got, err
	}

	otherLength := got.total != unknown && (got.total < from || d.want.total != unknown && got.total != d.want.total)
	switch {
	case !d.version.sameAs(resp) || otherLength:
		return got, retry.Permanent(ErrChanged)
	case got.start > from:
		return got, retry.Permanent(fmt.Errorf("retryhttp: asked for byte %d onwards, and got Content-Range %q", from, get(resp.Header, "Content-Range")))
	case d.want.end == unknown:
		d.want.end, d.want.total = got.total, got.total
	}
	return got, nil
}

// A part is the body of one response of a download.
type part struct {
	*download
	body     io.ReadCloser
	at, end  int64  // the position of body's next byte, and of its end if that is known
	from     int64  // bytes before this have been delivered, and are skipped
	partial  bool   // the end of body need not be the end of the resource
	trailers bool   // which net/http fills in only when it reaches the end of body
	skipped  []byte // scratch space
}

// Read returns no bytes while it skips, so that AttemptTimeout bounds each Read
// of the body and not the whole skip.
func (p *part) Read(buf []byte) (n int, err error) {
	if p.at < p.from {
		if p.skipped == nil {
			p.skipped = make([]byte, 32<<10)
		}
		_, err = p.read(p.skipped[:min(int64(len(p.skipped)), p.from-p.at)])
		return 0, err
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
	switch p.at += int64(n); {
	case p.at == p.want.end: // a break after the last byte is no loss
		if p.trailers && err == nil {
			_, _ = p.body.Read(make([]byte, 1))
		}
		return n, io.EOF
	case p.at == p.end, err == io.EOF && (p.partial || p.at < p.from || p.want.end != unknown):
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
		if n, err = b.ReadCloser.Read(p); n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
	}
}
