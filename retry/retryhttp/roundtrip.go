package retryhttp

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/step"
)

// A sent is what came of sending a request once.
type sent struct {
	resp  *http.Response // nil if there is an error
	err   error
	trace *connTrace // nil for a request that only reads, and has no key
}

// send sends req once, for as long as the attempt lasts.
func (x *exchange) send(attempt context.Context, req *http.Request) (s sent) {
	if !x.idempotent || x.keyed || isWrite(req) {
		s.trace = new(connTrace)
	}
	if !x.silences.IsEmpty() {
		s.resp, s.err = x.withinWatched(attempt, req, s.trace)
		return s
	}
	s.resp, s.err = x.within(attempt, req, s.trace)
	if s.err != nil && errtree.IsTimeout(s.err) {
		x.noteTimeout(0)
	}
	return s
}

// withinWatched is within for a Transport that has had a timeout.
func (x *exchange) withinWatched(attempt context.Context, req *http.Request, trace *connTrace,
) (resp *http.Response, err error) {
	req, watch := x.watchSilence(attempt, req)
	defer func() { watch.end(resp != nil, err) }()
	return x.within(attempt, req, trace)
}

// within is fetch for as long as the attempt lasts. An attempt's context ends with
// the attempt, and the body must outlive it. So the request gets a scope of its
// own, which is tied to the attempt only until fetch returns.
func (x *exchange) within(attempt context.Context, req *http.Request, trace *connTrace) (*http.Response, error) {
	if !x.hedged && x.Policy.AttemptTimeout == 0 { // attempt is the request's own context
		return x.fetch(req, trace)
	}
	scope, untie := step.TiedScope(req.Context(), attempt)
	resp, err := x.fetch(req.WithContext(scope), trace)
	untie()
	ended := cmp.Or(ctxend.Err(attempt), req.Context().Err())
	if err == nil && ended == nil {
		resp.Body = closeWith(resp.Body, scope)
		return resp, nil
	}
	scope.Close()
	if err == nil { // too late: its body can no longer be read
		discard(x.req.Context(), resp.Body)
	}
	if ended != nil && (err == nil || err == context.Canceled) {
		err = ended
	}
	return nil, err
}

// fetch returns the response once its headers are in, and as much of its body as
// Buffer asks for. trace may be nil.
func (x *exchange) fetch(req *http.Request, trace *connTrace) (*http.Response, error) {
	if trace != nil {
		req = trace.watch(req)
	}
	if !x.idempotent {
		req = hideBlankKeys(req)
	}
	resp, err := roundTrip(x.base(), req)
	if err != nil || x.Buffer == 0 || !x.shouldBuffer(resp) {
		return resp, err
	}
	if err := buffer(resp, x.Buffer); err != nil {
		discard(x.req.Context(), resp.Body)
		return nil, err
	}
	return resp, nil
}

// Over HTTP/1, net/http lends a connection to the next request as soon as a
// response with no body has come. If the first request is cancelled just then, as
// a hedged call's loser may be, the next one fails with that cancel's error.
var errOthersCancel = fmt.Errorf("retryhttp: another request's cancel closed the connection: %w", net.ErrClosed)

// roundTrip is base's, with the leeway that http.Client gives a RoundTripper.
// It returns a response or an error, never both.
func roundTrip(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	resp, err := base.RoundTrip(req)
	if err == context.Canceled && req.Context().Err() == nil {
		return nil, step.Explain(errOthersCancel, err)
	}
	if err != nil {
		return nil, err
	}
	if resp == nil {
		return nil, fmt.Errorf("retryhttp: %T returned neither a response nor an error", base)
	}
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	return resp, nil
}
