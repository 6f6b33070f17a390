package retryhttp

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/step"
)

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
	if err != nil || !x.shouldBuffer(resp) {
		return resp, err
	}
	if err := buffer(resp, x.Buffer); err != nil {
		discard(x.req.Context(), resp.Body)
		return nil, err
	}
	return resp, nil
}

// leaveConnection returns the request for a send that follows a timeout. HTTP/2
// would put every retry on a connection that has gone silent. Close retires the
// connection that this send takes, and spares its other streams.
func leaveConnection(req *http.Request) *http.Request {
	if isUpgrade(req) { // which is HTTP/1, and has a Connection header of its own
		return req
	}
	req = req.WithContext(req.Context()) // a shallow copy
	req.Close = true
	return req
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
