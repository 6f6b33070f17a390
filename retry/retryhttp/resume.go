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

	"github.com/retrykit/retrykit/internal/overload"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// ErrChanged says that the resource changed, so its body cannot be resumed. What
// was read before it is all of the old version. To get the new one, start again.
var ErrChanged = errors.New("retryhttp: the resource changed, so its body cannot be resumed")

// A download is the body of one response, through all the requests for it.
// Positions count from the start of the resource.
type download struct {
	*exchange
	host     overload.Call
	first    *part // the first response's body, until the reader has taken it
	version  version
	want     span // what the caller is to get; filled in once its end is known
	ranged   bool // the caller asked for a range
	confirms bool // the body has seemed to end, and a request is to confirm that
	noRange  bool // the server's ranges cannot be used, so each request is for the whole
}

// makeResumable gives resp a body that goes on where it broke, if that is safe.
func makeResumable(resp *http.Response, x *exchange) {
	hasBytes := resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusPartialContent
	isComplete := resp.Body == http.NoBody || (isBufferedWhole(resp.Body) && !mayEndEarly(resp))
	if !hasBytes || isComplete || forbidsRetry(resp.Header) {
		return
	}
	version, strong := versionOf(resp)
	want, err := spanOf(resp)
	if !strong || err != nil {
		return
	}
	d := &download{exchange: x, version: version, want: want, ranged: want.end != want.total}
	d.host.Begin(&x.hosts, hostOf(x.req), pathOf(x.req))
	d.first = &part{download: d, body: resp.Body, at: want.start, end: want.end, isFirst: true}
	d.first.unconfirmed = mayEndEarly(resp)

	p := withDefaults(x.Policy)
	p.Logger = x.logger()
	if p.Limiter != nil {
		p.Limiter = &afterFirst{limiter: p.Limiter}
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

// afterFirst lets a reader's first opening pass, whose request has had its turn.
type afterFirst struct {
	limiter interface{ Wait(context.Context) error }
	passed  bool
}

func (a *afterFirst) Wait(ctx context.Context) error {
	if !a.passed {
		a.passed = true
		return nil
	}
	return a.limiter.Wait(ctx)
}

// open returns the rest of the body.
func (d *download) open(ctx context.Context, delivered int64) (io.ReadCloser, error) {
	if first := d.first; first != nil {
		d.first = nil
		return step.AlreadyOpen{ReadCloser: confirming(ctx, first)}, nil
	}
	from := d.want.start + delivered
	if from == d.want.end {
		return http.NoBody, nil
	}
	rest, err := d.fetchRest(ctx, from)
	if err != nil || rest == nil {
		return http.NoBody, err
	}
	return confirming(ctx, rest), nil
}

// fetchRest returns the part that follows from, or nil if from is the end.
func (d *download) fetchRest(ctx context.Context, from int64) (*part, error) {
	rest, err := d.fetchPart(ctx, from)
	if errors.Is(err, errUnclearSpan) && !d.noRange {
		d.noRange = true
		if err := d.awaitTurn(ctx); err != nil {
			return nil, err
		}
		rest, err = d.fetchPart(ctx, from)
	}
	return rest, err
}

// awaitTurn is for a send that the loop does not know of.
func (d *download) awaitTurn(ctx context.Context) error {
	if d.Policy.Limiter == nil {
		return nil
	}
	if scope, ok := ctx.(*step.Scope); ok && scope.Pause() == nil {
		defer scope.Restart()
	}
	return retry.Permanent(d.Policy.Limiter.Wait(ctx))
}

func (d *download) fetchPart(ctx context.Context, from int64) (*part, error) {
	resp, err := d.roundTrip(d.retireIfSilent(d.request(ctx, from)))
	if err != nil {
		d.noteTimeout(cmp.Or(ctx.Err(), err))
		return nil, fromHost(&d.host, nil, &step.Failure{Err: err})
	}
	var got span
	if d.noRange {
		err = dropFalseRange(resp)
	}
	if err == nil {
		got, err = d.check(resp, from)
	}
	if err == nil {
		d.host.Answered()
	}
	if err != nil || from == d.want.end {
		discard(d.req.Context(), resp.Body)
		return nil, err
	}
	return &part{
		download: d, body: resp.Body, at: got.start, end: got.end, from: from, unconfirmed: mayEndEarly(resp),
	}, nil
}

func (d *download) request(ctx context.Context, from int64) *http.Request {
	req := d.req.Clone(ctx)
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
	failure := &step.Failure{Err: newStatusError(resp)}
	d.classifyStatus(resp, failure)
	return span{}, fromHost(&d.host, resp, failure)
}

func (d *download) checkBytes(resp *http.Response, from int64) (span, error) {
	got, err := spanOf(resp)
	contradicts := d.want.total != unknown && got.total != d.want.total
	otherLength := got.total != unknown && (got.total < from || contradicts)
	switch {
	case err != nil:
		return got, err
	case d.version.hidesCoding(resp):
		return got, errUnclearSpan
	case !d.version.sameAs(resp) || otherLength:
		return got, ErrChanged
	case got.start > from:
		return got, fmt.Errorf("retryhttp: asked for byte %d onwards, and got Content-Range %.80q",
			from, get(resp.Header, "Content-Range"))
	case d.want.end == unknown:
		d.want.endAt(got.total)
	}
	return got, nil
}

// checkEnd returns nil if a 416 shows that a body of unknown length broke just
// after its last byte.
func (d *download) checkEnd(resp *http.Response, from int64) error {
	total, ok := unsatisfiedTotal(resp.Header)
	if !ok && d.confirms { // If-Range has held, and there is no byte at from
		total = from
		ok = true
	}
	switch {
	case d.version.hidesCoding(resp):
		return errUnclearSpan
	case !ok || total != from || d.want.end != unknown || d.version.decoded || d.version.contradictedBy(resp):
		return changed(resp)
	}
	d.want.endAt(total)
	return nil
}

func changed(resp *http.Response) error {
	return fmt.Errorf("%w: %w", ErrChanged, newStatusError(resp))
}
