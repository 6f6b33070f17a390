package retryhttp

import (
	"fmt"
	"net/http"
	"time"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/overload"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

var defaults = adapter.Defaults{Attempts: 4, If: Transient, MaxRetryAfter: time.Minute}

func withDefaults(p retry.Policy) retry.Policy {
	p.Idempotent = false // each request is judged by itself
	return defaults.Fill(p)
}

// Transport retries the requests that it sends through Base. The zero value
// works. Any number of goroutines may share one, as long as none changes it.
// Share it: it remembers which hosts are down.
type Transport struct {
	// Base sends each attempt. Nil means http.DefaultTransport, or net/http's own
	// if this Transport has taken that one's place.
	Base http.RoundTripper

	// Policy has the package's defaults in its zero fields. Its matchers, hooks,
	// log and budget see a response of 400 or more as a *StatusError, and the
	// log has the keys method and host too. Its AttemptTimeout runs until the headers
	// arrive, and what Buffer asks for; the body stays readable until it is closed.
	// Its Idempotent is ignored, in favour of the next field.
	Policy retry.Policy

	// Idempotent reports whether a request does no harm if it is applied twice.
	// Nil means PUT, DELETE, the methods that IANA lists as safe (GET, HEAD, OPTIONS,
	// TRACE, QUERY, PROPFIND, REPORT, SEARCH and PRI), and any request with
	// an Idempotency-Key or X-Idempotency-Key header that is not blank. As in
	// net/http, a header entry with a nil value counts, and is not sent.
	Idempotent func(*http.Request) bool

	// Resume makes the body of a GET go on where it broke, as retry.NewReader
	// does and under the same Policy. The caller gets the bytes of one version,
	// each once, or an error, which is ErrChanged if the resource has changed.
	// AttemptTimeout then bounds each Read of the body too.
	//
	// It acts on a 200, or a 206 of one range, that has a strong validator: an
	// ETag that is not weak or, with no ETag, a Last-Modified at least a second
	// before Date. It leaves any other body as it is, and so that of a request
	// which has a body or which Idempotent refuses. Where only the closing of the
	// connection ends a body, and the server has Accept-Ranges, one more request
	// confirms the end.
	Resume bool

	// Hedge, unless nil, sends a second copy of a GET or a HEAD whose headers are
	// slow to come, as retry.Hedged does. The race ends at the headers: the
	// winner's body stays readable, and the loser's is closed.
	//
	// No other method is hedged, since a late copy of a write could undo a later
	// one. Nor is a request that has a body or an Upgrade header, or that
	// Idempotent refuses, one by which Resume asks for the rest of a body, or one to
	// a host that is down.
	Hedge *retry.Hedge

	// Buffer is how many bytes of a 2xx response's body are read inside the
	// attempt. A body that breaks within them is a failed attempt, as a cut before
	// the headers is, and AttemptTimeout and a hedged race run until they are in.
	// Of a longer body the caller reads those bytes, and then the rest. Memory is
	// taken as bytes arrive. Zero means none, and a negative value is
	// retry.ErrInvalidPolicy.
	//
	// A body is left alone if the request could not be sent again, or is a PUT or a
	// DELETE with no idempotency key, whose repeat may get another answer; if its
	// Content-Length is above Buffer; or if it is text/event-stream. Send any other
	// slow stream through a Transport without Buffer. Resume works on whatever was
	// not buffered whole.
	Buffer int64

	hosts    overload.Hosts
	silences silences
}

// RoundTrip sends req until it succeeds or the policy says to stop.
//
// When retrying ends on a response, of any status, RoundTrip returns it unread
// and with a nil error. Once a response has been discarded for a retry that then
// cannot start, it returns an error that holds that response's [*StatusError]. So
// it does for a refusal that an earlier send of the same write may have brought
// about, and that error matches [retry.ErrOutcomeUnknown].
//
// Before a retry, up to 256 KiB of the discarded body is read, for up to 100 ms,
// so that its connection can be used again. That time counts towards the wait.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.Buffer < 0 {
		closeBody(req)
		return nil, fmt.Errorf("retryhttp: %w: Buffer is %d, want 0 or more", retry.ErrInvalidPolicy, t.Buffer)
	}
	if t.Base == nil && t.isBackFromDefault(req) {
		return stockTransport.RoundTrip(req)
	}
	x := t.newExchange(req)
	var note *step.Note
	if !x.idempotent {
		note = x.beginNote()
	}
	resp, err := x.run()
	if note != nil || x.keyed {
		x.endNote(note, resp)
	}
	if resp == nil {
		if x.last == nil { // Base never got it, so closing it falls to us
			closeBody(req)
		}
		return nil, x.markError(err)
	}
	if err != nil || !x.idempotent || req.Response != nil || resp.Request == nil {
		x.markResponse(resp, err)
	}
	if err == nil && t.Resume && x.onlyReads() && req.Method != http.MethodHead {
		makeResumable(resp, x)
	}
	return resp, nil
}

// CloseIdleConnections closes Base's idle connections, if it has such a method.
func (t *Transport) CloseIdleConnections() {
	base, _ := t.certainBase()
	(&http.Client{Transport: base}).CloseIdleConnections()
}

func (t *Transport) isIdempotent(req *http.Request) bool {
	if t.Idempotent != nil {
		return t.Idempotent(req)
	}
	return !isWrite(req) || req.Method == http.MethodPut || req.Method == http.MethodDelete || hasKey(req.Header)
}
