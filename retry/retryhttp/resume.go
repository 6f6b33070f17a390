package retryhttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// ErrChanged says that the resource changed, so its body cannot be resumed. What
// was read before it is all of the old version. To get the new one, start again.
var ErrChanged = errors.New("retryhttp: the resource changed, so its body cannot be resumed")

// A download is the body of one response, through all the requests for it.
// Positions count from the start of the resource.
type download struct {
	base     http.RoundTripper
	req      *http.Request
	first    *part // the first response's body, until the reader has taken it
	version  version
	want     span // what the caller is to get; filled in once its end is known
	ranged   bool // the caller asked for a range
	noRange  bool // the server's ranges cannot be used, so each request is for the whole
	timedOut bool // the last attempt did
}

// makeResumable gives resp a body that goes on where it broke, if that is safe.
func makeResumable(resp *http.Response, x *exchange) {
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusPartialContent || resp.Body == http.NoBody || isBufferedWhole(resp.Body) {
		return
	}
	version, strong := versionOf(resp)
	want, err := spanOf(resp)
	if !strong || err != nil {
		return
	}
	d := &download{base: x.base(), req: x.req, version: version, want: want, ranged: want.end != want.total}
	d.first = &part{download: d, body: resp.Body, at: want.start, end: want.end, isFirst: true}
	p, hook := x.Policy, x.Policy.OnRetry
	defaults.Fill(&p)
	p.OnRetry = func(ctx context.Context, e retry.Event) {
		d.timedOut = errtree.IsTimeout(e.Err)
		if hook != nil {
			hook(ctx, e)
		}
	}
	reader, err := retry.NewReader(x.req.Context(), p, d.open)
	if err != nil { // the request's context has just ended
		if d.first != nil {
			_ = d.first.Close()
		}
		reader = failedBody{err}
	}
	resp.Body = resumedBody{reader}
}

// open returns the rest of the body.
func (d *download) open(ctx context.Context, delivered int64) (io.ReadCloser, error) {
	if first := d.first; first != nil {
		d.first = nil
		return step.AlreadyOpen{ReadCloser: first}, nil
	}
	from := d.want.start + delivered
	if from == d.want.end {
		return http.NoBody, nil
	}
	rest, err := d.fetch(ctx, from)
	if errors.Is(err, errUnclearSpan) && !d.noRange {
		d.noRange = true
		rest, err = d.fetch(ctx, from)
	}
	return rest, err
}

func (d *download) fetch(ctx context.Context, from int64) (io.ReadCloser, error) {
	resp, err := roundTrip(d.base, d.request(ctx, from))
	if err != nil {
		return nil, err
	}
	var got span
	if d.noRange {
		err = dropFalseRange(resp)
	}
	if err == nil {
		got, err = d.check(resp, from)
	}
	if err != nil || from == d.want.end {
		discard(d.req.Context(), resp.Body)
		return http.NoBody, err
	}
	return &part{download: d, body: resp.Body, at: got.start, end: got.end, from: from}, nil
}

func (d *download) request(ctx context.Context, from int64) *http.Request {
	req := d.req.Clone(ctx)
	if d.timedOut {
		req = leaveConnection(req)
	}
	if d.version.decoded {
		return req // net/http is decompressing, so our positions are not the server's
	}
	header := http.Header{}
	maps.Copy(header, req.Header)
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return strings.EqualFold(name, "Range") || strings.EqualFold(name, "If-Range")
	})
	req.Header = header
	if d.noRange {
		if get(header, "Accept-Encoding") == "" { // or net/http would ask for gzip, and decompress it
			header.Set("Accept-Encoding", cmp.Or(d.version.coding, "identity"))
		}
		return req
	}
	wanted := fmt.Sprintf("bytes=%d-", from)
	if d.ranged {
		wanted += fmt.Sprint(d.want.end - 1)
	}
	header.Set("Range", wanted)
	header.Set("If-Range", d.version.validator)
	return req
}

// check returns what resp holds, if that is the same version and includes from.
func (d *download) check(resp *http.Response, from int64) (span, error) {
	switch resp.StatusCode {
	case http.StatusOK, http.StatusPartialContent:
		got, err := d.checkBytes(resp, from)
		return got, retry.Permanent(err)
	case http.StatusRequestedRangeNotSatisfiable:
		return span{}, retry.Permanent(d.checkEnd(resp, from))
	case http.StatusNotModified, http.StatusPreconditionFailed: // the caller's own condition held at first
		return span{}, retry.Permanent(changed(resp))
	}
	var err error = &StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
	if forbidsRetry(resp.Header) {
		err = &step.Veto{Why: errToldNotTo, Err: err}
	}
	return span{}, withSignal(resp.Header, err)
}

func (d *download) checkBytes(resp *http.Response, from int64) (span, error) {
	got, err := spanOf(resp)
	otherLength := got.total != unknown && (got.total < from || d.want.total != unknown && got.total != d.want.total)
	switch {
	case err != nil:
		return got, err
	case d.version.hidesCoding(resp):
		return got, errUnclearSpan
	case !d.version.sameAs(resp) || otherLength:
		return got, ErrChanged
	case got.start > from:
		return got, fmt.Errorf("retryhttp: asked for byte %d onwards, and got Content-Range %.80q", from, get(resp.Header, "Content-Range"))
	case d.want.end == unknown:
		d.want.end, d.want.total = got.total, got.total
	}
	return got, nil
}

// checkEnd returns nil if a 416 shows that a body of unknown length broke just
// after its last byte.
func (d *download) checkEnd(resp *http.Response, from int64) error {
	total, ok := unsatisfiedTotal(resp.Header)
	switch {
	case d.version.hidesCoding(resp):
		return errUnclearSpan
	case !ok || total != from || d.want.end != unknown || d.version.decoded || d.version.contradictedBy(resp):
		return changed(resp)
	}
	d.want.end, d.want.total = total, total
	return nil
}

func changed(resp *http.Response) error {
	return fmt.Errorf("%w: %w", ErrChanged, &StatusError{StatusCode: resp.StatusCode, Header: resp.Header})
}
