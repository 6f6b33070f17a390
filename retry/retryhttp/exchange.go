package retryhttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/retry"
)

// Why a request is not sent again.
var (
	errMaybeApplied  = fmt.Errorf("retryhttp: %w: the request is not idempotent and may have been sent", retry.ErrOutcomeUnknown)
	errNotIdempotent = errors.New("retryhttp: the request is not idempotent")
	errNoGetBody     = errors.New("retryhttp: the request has no GetBody to replay its body")
)

// An exchange is one request, through all its attempts.
type exchange struct {
	transport  *Transport
	req        *http.Request // the caller's, never changed
	idempotent bool

	resp *http.Response // of the last attempt, until it is discarded
	last error          // of the last attempt that failed

	onRetry func(context.Context, retry.Event) // discard, bound once for all reuses
}

// A hook would move its exchange to the heap, so exchanges are reused.
var exchanges = sync.Pool{New: func() any {
	x := new(exchange)
	x.onRetry = x.discard
	return x
}}

func newExchange(t *Transport, req *http.Request) *exchange {
	x := exchanges.Get().(*exchange)
	x.transport, x.req, x.idempotent = t, req, t.isIdempotent(req)
	return x
}

func (x *exchange) release() {
	*x = exchange{onRetry: x.onRetry}
	exchanges.Put(x)
}

// attempt sends the request once, and vetoes a retry that would not be safe.
func (x *exchange) attempt(ctx context.Context, attempt int) (none struct{}, retryable bool, err error) {
	req := x.req
	if attempt > 1 && hasBody(req) {
		req = req.WithContext(req.Context()) // a shallow copy
		if req.Body, err = req.GetBody(); err != nil {
			return none, false, fmt.Errorf("retryhttp: GetBody: %w; before that: %w", err, retry.After(0, x.last))
		}
	}
	var trace *connTrace
	if !x.idempotent {
		trace = new(connTrace)
		req = trace.watch(req)
	}

	if x.resp, err = x.send(ctx, req); err == nil {
		if err = CheckStatus(x.resp); err == nil {
			return none, false, nil
		}
	}
	x.last = err
	switch {
	case !x.idempotent && x.resp == nil && !trace.neverSent():
		return none, false, adapter.Explain(errMaybeApplied, err)
	case !x.idempotent && x.resp != nil && x.resp.StatusCode != http.StatusTooManyRequests:
		return none, false, adapter.Explain(errNotIdempotent, err)
	case hasBody(x.req) && x.req.GetBody == nil:
		return none, false, adapter.Explain(errNoGetBody, err)
	}
	return none, true, err
}

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// send returns a response or an error, never both.
func (x *exchange) send(attempt context.Context, req *http.Request) (*http.Response, error) {
	if x.transport.Policy.AttemptTimeout == 0 {
		return x.roundTrip(req)
	}

	// The attempt's context ends when the attempt returns, which would cut the
	// body off. So the request has its own, which follows it until the headers.
	ctx, cancel := context.WithCancelCause(req.Context())
	unlink := context.AfterFunc(attempt, func() { cancel(context.Cause(attempt)) })
	resp, err := x.roundTrip(req.WithContext(ctx))
	inTime := unlink()
	if err == nil && inTime {
		resp.Body = releaseOnClose(resp.Body, func() { cancel(nil) })
		return resp, nil
	}
	cancel(nil)
	if err == nil {
		_ = resp.Body.Close()
	}
	if !inTime && (err == nil || err == context.Canceled) {
		err = context.Cause(attempt)
	}
	return nil, err
}

// roundTrip is Base's, with the leeway that http.Client gives a RoundTripper.
func (x *exchange) roundTrip(req *http.Request) (*http.Response, error) {
	base := x.transport.base()
	resp, err := base.RoundTrip(req)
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

// discard lets go of the last response once a retry is certain, and then calls
// the user's hook.
func (x *exchange) discard(ctx context.Context, e retry.Event) {
	if x.resp != nil {
		drain(ctx, x.resp.Body)
		x.resp = nil
	}
	if hook := x.transport.Policy.OnRetry; hook != nil {
		hook(ctx, e)
	}
}

// A connTrace watches one attempt for proof that nothing was sent. A dial error
// is none: net/http may have sent the request on an earlier connection, and
// reports only the last dial. Nor is silence: Base may fire no hook at all.
type connTrace struct{ asked, got atomic.Bool }

func (c *connTrace) watch(req *http.Request) *http.Request {
	return req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { c.asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { c.got.Store(true) },
	}))
}

func (c *connTrace) neverSent() bool { return c.asked.Load() && !c.got.Load() }
