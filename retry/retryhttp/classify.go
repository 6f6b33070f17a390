package retryhttp

// This file decides what a send has come to, and whether another is safe.

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// Why a request is not sent again.
var (
	errMaybeApplied = fmt.Errorf("retryhttp: %w: %s (to have it retried, send an Idempotency-Key)",
		retry.ErrOutcomeUnknown, step.UnsafeWriteText)
	errOwnDoing = fmt.Errorf("retryhttp: %w: an earlier send of this write may be why it was refused",
		retry.ErrOutcomeUnknown)
	errNotIdempotent = errors.New("retryhttp: the request is not idempotent")
	errNoGetBody     = errors.New("retryhttp: the request has no GetBody to replay its body")
	errToldNotTo     = errors.New("retryhttp: the server said not to retry")
)

// classify returns the response that the caller may get of s, and s's failure with
// all that the loop must know of it.
func (x *exchange) classify(s sent) (*http.Response, error) {
	resp := s.resp
	err := s.err
	followsDoubt := s.trace != nil && x.noteDoubt(s)
	if resp != nil {
		if resp.StatusCode < http.StatusBadRequest {
			return resp, nil
		}
		status := newStatusError(resp)
		status.stillRunning = isStillRunning(resp, x.keyed, followsDoubt)
		status.finalConflict = finalConflict(!x.keyed || forbidsRetry(resp.Header))
		err = status
	}
	if hasBody(x.req) {
		x.last = err
	}

	switch {
	case resp == nil && !x.idempotent && !s.trace.neverSent():
		return nil, step.Explain(errMaybeApplied, err)
	case resp == nil && !canReplayBody(x.req):
		return nil, &step.Veto{Why: errNoGetBody, Err: err}
	case resp == nil:
		return nil, err
	case followsDoubt && x.mayBeOwnDoing(resp.StatusCode):
		return nil, step.Explain(errOwnDoing, err)
	}
	return resp, x.classifyStatus(resp, err)
}

// classifyStatus returns err, the failure of resp, with its veto and its signal.
func (x *exchange) classifyStatus(resp *http.Response, err error) error {
	switch {
	case !x.idempotent && resp.StatusCode != http.StatusTooManyRequests:
		err = &step.Veto{Why: errNotIdempotent, Err: err}
	case forbidsRetry(resp.Header):
		err = &step.Veto{Why: errToldNotTo, Err: err, Shed: slices.Contains(passingStatuses, resp.StatusCode)}
	case !canReplayBody(x.req):
		err = &step.Veto{Why: errNoGetBody, Err: err}
	}
	if !isFailure(resp.StatusCode) {
		return err
	}
	noteAdvice(x.req.Context(), resp.Header)
	if isTrue(resp.Header, adapter.SignalHeader) {
		return &step.AlreadyRetried{Err: err}
	}
	return err
}

// isFailure tells a server's trouble from its answer.
func isFailure(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status/100 == 5
}

// mayBeOwnDoing reports whether a write that was applied would get status if it were sent again.
func (x *exchange) mayBeOwnDoing(status int) bool {
	switch status {
	case http.StatusPreconditionFailed:
		return isWrite(x.req)
	case http.StatusConflict: // with a key it means "still running"
		return isWrite(x.req) && !x.keyed
	case http.StatusNotFound, http.StatusGone:
		return x.req.Method == http.MethodDelete || x.req.Method == "MOVE"
	}
	return false
}

// noteDoubt notes whether s may have been applied, and reports whether an earlier send may.
func (x *exchange) noteDoubt(s sent) (earlier bool) {
	earlier = x.doubt.Load() || s.trace.replayed()
	refused := s.resp != nil && s.resp.StatusCode/100 == 4
	unsent := s.resp == nil && s.trace.neverSent()
	if earlier || (!refused && !unsent) {
		x.doubt.Store(true)
	}
	return earlier
}
