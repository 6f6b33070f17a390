package retryhttp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// Why a request is not sent again.
var (
	errMaybeApplied  = fmt.Errorf("retryhttp: %w: the request is not idempotent and may have been sent", retry.ErrOutcomeUnknown)
	errNotIdempotent = errors.New("retryhttp: the request is not idempotent")
	errNoGetBody     = errors.New("retryhttp: the request has no GetBody to replay its body")
	errToldNotTo     = errors.New("retryhttp: the server said not to retry")
)

// Over HTTP/1, net/http lends a connection to the next request as soon as a
// response with no body has come. If the first request is cancelled just then, as
// a hedged call's loser may be, the next one fails with that cancel's error.
var errOthersCancel = fmt.Errorf("retryhttp: another request's cancel closed the connection: %w", net.ErrClosed)

// An exchange is one request, through all its attempts.
type exchange struct {
	base       http.RoundTripper
	req        *http.Request // the caller's, never changed
	idempotent bool
	last       error // of the last attempt that failed; kept only if req has a body
}

// Send sends the request once, and vetoes a retry that would not be safe.
func (x *exchange) Send(scope *step.Scope, n int) (step.Reply, error) {
	req, err := x.request(scope, n)
	if err != nil {
		scope.Close()
		return nil, &step.Veto{Err: err}
	}
	var trace *connTrace
	if !x.idempotent {
		trace = new(connTrace)
		req = hideBlankKeys(trace.watch(req))
	}
	resp, err := x.untilHeaders(req, scope)
	if err == nil {
		if err = CheckStatus(resp); err == nil {
			return (*reply)(resp), nil
		}
	}
	if hasBody(x.req) {
		x.last = err
	}
	if resp != nil {
		return (*reply)(resp), x.veto(resp, err)
	}
	if !x.idempotent && !trace.neverSent() {
		return nil, adapter.Explain(errMaybeApplied, err)
	}
	return nil, x.veto(nil, err)
}

// request returns the request for run n.
func (x *exchange) request(scope *step.Scope, n int) (req *http.Request, err error) {
	if req = x.req; scope != nil {
		req = req.WithContext(scope)
	}
	if n > 1 && hasBody(req) {
		req = req.WithContext(req.Context()) // a shallow copy
		if req.Body, err = req.GetBody(); err != nil {
			return nil, fmt.Errorf("retryhttp: GetBody: %w; before that: %w", err, retry.After(0, x.last))
		}
	}
	return req, nil
}

// veto returns err, as a veto if the request must not be sent again. resp may be nil.
func (x *exchange) veto(resp *http.Response, err error) error {
	switch {
	case resp != nil && !x.idempotent && resp.StatusCode != http.StatusTooManyRequests:
		return &step.Veto{Why: errNotIdempotent, Err: err}
	case resp != nil && forbidsRetry(resp.Header):
		return &step.Veto{Why: errToldNotTo, Err: err}
	case hasBody(x.req) && x.req.GetBody == nil:
		return &step.Veto{Why: errNoGetBody, Err: err}
	}
	return err
}

// onlyReads reports whether a copy of the request may be sent at any time.
func (x *exchange) onlyReads() bool {
	method := x.req.Method
	return (method == "" || method == http.MethodGet || method == http.MethodHead) &&
		x.idempotent && !hasBody(x.req) && get(x.req.Header, "Upgrade") == ""
}

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// untilHeaders is roundTrip under scope's timeout, which then stops. scope lasts
// until the body is closed. It may be nil.
func (x *exchange) untilHeaders(req *http.Request, scope *step.Scope) (*http.Response, error) {
	resp, err := roundTrip(x.base, req)
	if scope == nil {
		return resp, err
	}
	ended := scope.Pause()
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

// roundTrip is base's, with the leeway that http.Client gives a RoundTripper.
// It returns a response or an error, never both.
func roundTrip(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	resp, err := base.RoundTrip(req)
	if err == context.Canceled && req.Context().Err() == nil {
		return nil, adapter.Explain(errOthersCancel, err)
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
