package retryhttp

import (
	"cmp"
	"context"
	"net/http"

	"github.com/retrykit/retrykit/internal/ctxend"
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
		req = s.trace.watch(req)
	}
	if !x.idempotent {
		req = hideBlankKeys(req)
	}
	if !x.silences.IsCalm() {
		req = x.retireIfSilent(req)
	}
	switch {
	case x.hedged, x.Policy.AttemptTimeout != 0: // otherwise attempt is the request's own context
		s.resp, s.err = x.within(attempt, req)
	case x.Buffer != 0:
		s.resp, s.err = x.fetch(req)
	default:
		s.resp, s.err = x.roundTrip(req)
	}
	if s.err != nil {
		x.noteTimeout(s.err)
	}
	return s
}

// within is fetch for as long as the attempt lasts. An attempt's context ends with
// the attempt, and the body must outlive it. So the request gets a scope of its
// own, which is tied to the attempt only until fetch returns.
func (x *exchange) within(attempt context.Context, req *http.Request) (*http.Response, error) {
	scope, untie := step.TiedScope(req.Context(), attempt)
	resp, err := x.fetch(req.WithContext(scope))
	untie()
	ended := cmp.Or(ctxend.Err(attempt), req.Context().Err())
	if err == nil && ended == nil {
		if resp.Body == http.NoBody {
			scope.Close()
		} else {
			resp.Body = step.CloseWith(resp.Body, scope)
		}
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
// Buffer asks for.
func (x *exchange) fetch(req *http.Request) (*http.Response, error) {
	resp, err := x.roundTrip(req)
	if err != nil || x.Buffer == 0 || !x.shouldBuffer(resp) {
		return resp, err
	}
	if err := buffer(resp, x.Buffer); err != nil {
		discard(x.req.Context(), resp.Body)
		return nil, err
	}
	return resp, nil
}
