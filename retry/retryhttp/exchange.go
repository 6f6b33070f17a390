package retryhttp

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/retrykit/retrykit/internal/overload"
	"github.com/retrykit/retrykit/internal/redact"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// An exchange is one request, through all its attempts.
type exchange struct {
	*Transport
	req        *http.Request // the caller's, never changed
	host       overload.Call
	idempotent bool
	keyed      bool // the server is sent an idempotency key
	hedged     bool

	maybeApplied atomic.Bool // a send may have been applied; kept only for a write or a keyed request
	last         error       // of the last attempt that failed; kept only if req has a body

	// open holds the responses that are neither discarded nor returned yet. Run n
	// has the place n%2, so the two copies of a race have one each.
	open [2]*http.Response

	// These are here to spare an allocation each.
	call      step.AdapterCall[retry.Policy]
	writeBody writeBody
}

// An owned is a response that the exchange closes. Under this type the loop leaves it alone.
type owned *http.Response

func (t *Transport) newExchange(req *http.Request) *exchange {
	x := &exchange{
		Transport: t, req: req,
		idempotent: t.isIdempotent(req), keyed: sendsKey(req.Header),
	}
	x.host.Begin(&t.hosts, hostOf(req), pathOf(req))
	x.hedged = t.Hedge != nil && x.onlyReads() && !x.host.HostIsDown()
	return x
}

// logger returns the policy's, with what it is to say of this request.
func (x *exchange) logger() *slog.Logger {
	if !step.Logs(x.Policy.Logger) {
		return nil
	}
	return x.Policy.Logger.With("method", cmp.Or(x.req.Method, http.MethodGet), "host", redact.Host(x.req.URL))
}

// run makes the attempts, and returns the last response unless that was discarded.
func (x *exchange) run() (resp *http.Response, err error) {
	ctx := x.req.Context()
	defer func() { x.discardAllBut(resp) }() // resp is nil if a matcher or a hook panics
	p := x.Policy
	if p.Logger != nil {
		p.Logger = x.logger()
	}
	if x.hedged {
		resp, err = retry.Hedged(ctx, withDefaults(p), x.Hedge, x.attempt)
	} else {
		x.call.Context = ctx
		x.call.WithDefaults = withDefaults
		resp, err = retry.Do(&x.call, p, func(ctx context.Context, n int) (owned, bool, error) {
			resp, err := x.attempt(ctx, n)
			return resp, true, err
		})
	}
	if err == nil {
		x.host.Answered()
	}
	if resp != x.open[0] && resp != x.open[1] {
		return nil, err
	}
	return resp, err
}

// attempt is run n.
func (x *exchange) attempt(ctx context.Context, n int) (owned, error) {
	req := x.req
	if n > 1 && hasBody(req) {
		var err error
		req, err = x.withNewBody()
		if err != nil {
			return nil, &step.Failure{Err: err, Forbidden: true}
		}
	}
	s := x.send(ctx, req)
	if s.resp != nil {
		x.keep(n, s.resp)
	}
	if s.trace == nil && s.resp != nil && s.resp.StatusCode < http.StatusBadRequest { // a read has succeeded
		return s.resp, nil
	}
	resp, failure := x.classify(s)
	if failure == nil {
		return resp, nil
	}
	if resp != nil {
		x.addCleanup(ctx, resp, failure)
	}
	return resp, fromHost(&x.host, s.resp, failure)
}

// withNewBody returns the request for a later run.
func (x *exchange) withNewBody() (req *http.Request, err error) {
	req = x.req.WithContext(x.req.Context()) // a shallow copy
	req.Body, err = req.GetBody()
	if err != nil {
		return nil, fmt.Errorf("retryhttp: GetBody: %w; before that: %w", err, retry.After(0, x.last))
	}
	return req, nil
}

// addCleanup adds to f, the failure of resp, how to free resp if it is not the last.
func (x *exchange) addCleanup(attempt context.Context, resp *http.Response, f *step.Failure) {
	ctx := x.req.Context()
	if x.hedged {
		closeIfSuperseded(attempt, resp.Body)
	}
	f.BeforeRetry = func() {
		drain(ctx, resp.Body)
		x.discardAllBut(nil)
	}
	f.Park = func() bool {
		x.discardAllBut(resp)
		x.open[0] = resp
		return park(ctx, resp)
	}
}

// fromHost returns f, with what the loop needs to hold its retry while the host is down. resp may be nil.
func fromHost(call *overload.Call, resp *http.Response, f *step.Failure) error {
	f.Host = call
	f.Throttled = resp != nil && resp.StatusCode == http.StatusTooManyRequests
	return f
}

// keep holds run n's response until the call knows whether it is the last. Its place
// is free, unless it has the closed response of an earlier race's superseded copy.
func (x *exchange) keep(n int, resp *http.Response) {
	if earlier := x.open[n%2]; earlier != nil {
		discard(x.req.Context(), earlier.Body)
	}
	x.open[n%2] = resp
}

func (x *exchange) discardAllBut(kept *http.Response) {
	for i, resp := range &x.open {
		x.open[i] = nil
		if resp != nil && resp != kept {
			discard(x.req.Context(), resp.Body)
		}
	}
}

// onlyReads reports whether a copy of the request may be sent at any time.
func (x *exchange) onlyReads() bool {
	method := x.req.Method
	return (method == "" || method == http.MethodGet || method == http.MethodHead) &&
		x.idempotent && !hasBody(x.req) && !isUpgrade(x.req)
}
