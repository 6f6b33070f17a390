package retryhttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// Why a request is not sent again.
var (
	errMaybeApplied  = fmt.Errorf("retryhttp: %w: the request is not idempotent and may have been sent", retry.ErrOutcomeUnknown)
	errOwnDoing      = fmt.Errorf("retryhttp: %w: an earlier send of this write may be why its precondition failed", retry.ErrOutcomeUnknown)
	errNotIdempotent = errors.New("retryhttp: the request is not idempotent")
	errNoGetBody     = errors.New("retryhttp: the request has no GetBody to replay its body")
	errToldNotTo     = errors.New("retryhttp: the server said not to retry")
)

// An exchange is one request, through all its attempts.
type exchange struct {
	*Transport
	req        *http.Request // the caller's, never changed
	idempotent bool
	keyed      bool // the server is sent an idempotency key
	hedged     bool

	timedOut atomic.Bool // the last send did
	doubt    atomic.Bool // an earlier send may have been applied; kept only for a write or a keyed request
	last     error       // of the last attempt that failed; kept only if req has a body

	// open holds the responses that are neither discarded nor returned yet. Run n
	// has the place n%2, so the two copies of a race have one each.
	open [2]*http.Response
}

// run makes the attempts, and returns the last response unless that was discarded.
func (x *exchange) run() (resp *http.Response, err error) {
	ctx, p := x.req.Context(), x.Policy
	defaults.Fill(&p)
	defer func() { x.discardAllBut(resp) }() // resp is nil if a matcher or a hook panics
	if x.hedged {
		resp, err = retry.Hedged(ctx, p, x.Hedge, x.send)
	} else {
		resp, err = retry.Do(ctx, p, func(ctx context.Context, n int) (*http.Response, bool, error) {
			resp, err := x.send(ctx, n)
			return resp, true, err
		})
	}
	if resp != x.open[0] && resp != x.open[1] {
		return nil, err
	}
	return resp, err
}

// hold keeps run n's response until the call knows whether it is the last. Its place
// is free, unless it has the closed response of an earlier race's superseded copy.
func (x *exchange) hold(n int, resp *http.Response) {
	if earlier := x.open[n%2]; earlier != nil {
		discard(x.req.Context(), earlier.Body)
	}
	x.open[n%2] = resp
}

func (x *exchange) discardAllBut(kept *http.Response) {
	for i, resp := range x.open {
		x.open[i] = nil
		if resp != nil && resp != kept {
			discard(x.req.Context(), resp.Body)
		}
	}
}

// send is run n. It sends the request once, and vetoes a retry that would not be safe.
func (x *exchange) send(attempt context.Context, n int) (*http.Response, error) {
	req, err := x.request(n)
	if err != nil {
		return nil, &step.Veto{Err: err}
	}
	var trace *connTrace
	if !x.idempotent || x.keyed || isWrite(req) {
		trace = new(connTrace)
	}

	resp, err := x.within(attempt, req, trace)
	if err != nil || n > 1 {
		x.timedOut.Store(errtree.IsTimeout(err))
	}
	followsDoubt := trace != nil && x.noteDoubt(trace, resp)
	if resp != nil {
		x.hold(n, resp)
		if resp.StatusCode < http.StatusBadRequest {
			return resp, nil
		}
		err = x.statusError(resp, followsDoubt)
	}
	if hasBody(x.req) {
		x.last = err
	}

	switch {
	case resp == nil && !x.idempotent && !trace.neverSent():
		return nil, step.Explain(errMaybeApplied, err)
	case resp == nil:
		return nil, x.veto(nil, err)
	case resp.StatusCode == http.StatusPreconditionFailed && followsDoubt && isWrite(req):
		return nil, step.Explain(errOwnDoing, err)
	case x.hedged:
		closeIfSuperseded(attempt, resp.Body)
	}
	return resp, &step.Cleanup{Err: withSignal(resp.Header, x.veto(resp, err)), BeforeRetry: func() {
		drain(x.req.Context(), resp.Body)
		x.discardAllBut(nil)
	}}
}

// request returns the request for run n.
func (x *exchange) request(n int) (req *http.Request, err error) {
	req = x.req
	if x.timedOut.Load() {
		req = leaveConnection(req)
	}
	if n > 1 && hasBody(req) {
		req = req.WithContext(req.Context()) // a shallow copy
		req.Body, err = req.GetBody()
		if err != nil {
			return nil, fmt.Errorf("retryhttp: GetBody: %w; before that: %w", err, retry.After(0, x.last))
		}
	}
	return req, nil
}

// statusError is CheckStatus, with what only the exchange knows.
func (x *exchange) statusError(resp *http.Response, followsDoubt bool) error {
	e := CheckStatus(resp).(*StatusError)
	e.stillRunning = e.stillRunning || isStillRunning(resp, x.keyed, followsDoubt)
	return e
}

// noteDoubt notes whether this send may have been applied, and reports whether an
// earlier one may. resp may be nil.
func (x *exchange) noteDoubt(trace *connTrace, resp *http.Response) (earlier bool) {
	earlier = x.doubt.Load() || trace.replayed()
	refused := resp != nil && resp.StatusCode/100 == 4
	unsent := resp == nil && trace.neverSent()
	if earlier || !refused && !unsent {
		x.doubt.Store(true)
	}
	return earlier
}

// veto returns err, as a veto if the request must not be sent again. resp may be nil.
func (x *exchange) veto(resp *http.Response, err error) error {
	switch {
	case resp != nil && !x.idempotent && resp.StatusCode != http.StatusTooManyRequests:
		return &step.Veto{Why: errNotIdempotent, Err: err}
	case resp != nil && forbidsRetry(resp.Header):
		return &step.Veto{Why: errToldNotTo, Err: err, Shed: slices.Contains(passingStatuses, resp.StatusCode)}
	case !canReplayBody(x.req):
		return &step.Veto{Why: errNoGetBody, Err: err}
	}
	return err
}

// withSignal returns the failure of a response, marked if the server has retried already.
func withSignal(h http.Header, err error) error {
	if isTrue(h, adapter.SignalHeader) {
		return &step.AlreadyRetried{Err: err}
	}
	return err
}

// onlyReads reports whether a copy of the request may be sent at any time.
func (x *exchange) onlyReads() bool {
	method := x.req.Method
	return (method == "" || method == http.MethodGet || method == http.MethodHead) &&
		x.idempotent && !hasBody(x.req) && !isUpgrade(x.req)
}
