package retryhttp

// This file decides what a send has come to, and whether another is safe.

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// Why a request is not sent again.
var (
	errOwnDoing = fmt.Errorf("retryhttp: %w: an earlier send of this write may be why it was refused",
		retry.ErrOutcomeUnknown)
	errNotIdempotent = errors.New("retryhttp: the request is not idempotent")
	errNoGetBody     = errors.New("retryhttp: the request has no GetBody to replay its body")
	errToldNotTo     = errors.New("retryhttp: the server said not to retry")
)

// classify returns the response that the caller may get of s, and s's failure, or nil.
func (x *exchange) classify(s sent) (*http.Response, *step.Failure) {
	resp := s.resp
	f := &step.Failure{Err: s.err}
	earlierMaybeApplied := s.trace != nil && x.recordSend(s)
	if resp != nil {
		if resp.StatusCode < http.StatusBadRequest {
			return resp, nil
		}
		status := newStatusError(resp)
		status.stillRunning = isStillRunning(resp, x.keyed, earlierMaybeApplied)
		status.keyedStatus = step.NewKeyedStatus(x.keyed, forbidsRetry(resp.Header))
		f.Err = status
	}
	if hasBody(x.req) {
		x.last = f.Err
	}

	switch {
	case resp == nil && !x.idempotent && x.maybeApplied.Load():
		f.Err = step.Explain(x.whyNotRepeated(), f.Err)
	case resp == nil && !canReplayBody(x.req):
		f.Forbid(errNoGetBody)
	case resp == nil:
	case earlierMaybeApplied && x.mayBeOwnDoing(resp.StatusCode):
		f.Err = step.Explain(errOwnDoing, f.Err)
	default:
		x.classifyStatus(resp, f)
		return resp, f
	}
	return nil, f
}

// classifyStatus adds to f, the failure of resp, whether a retry is forbidden, and the server's signal.
func (x *exchange) classifyStatus(resp *http.Response, f *step.Failure) {
	switch {
	case !x.idempotent && (resp.StatusCode != http.StatusTooManyRequests || x.wasRedirectedInBase(resp)):
		f.Forbid(errNotIdempotent)
	case forbidsRetry(resp.Header):
		f.Forbid(errToldNotTo)
		f.Shed = slices.Contains(passingStatuses, resp.StatusCode)
	case !canReplayBody(x.req):
		f.Forbid(errNoGetBody)
	}
	if isFailure(resp.StatusCode) {
		noteAdvice(x.req.Context(), resp.Header)
		f.AlreadyRetried = isTrue(resp.Header, adapter.SignalHeader)
	}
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

// recordSend notes whether s may have been applied, and reports whether an earlier send may.
func (x *exchange) recordSend(s sent) (earlier bool) {
	earlier = x.maybeApplied.Load() || (x.idempotent && s.trace.replayed(s.resp != nil))
	var notApplied bool
	if s.resp != nil {
		notApplied = isNotApplied(s.resp.StatusCode) && !x.wasRedirectedInBase(s.resp)
	} else {
		notApplied = s.trace.neverSent(s.err)
	}
	if earlier || !notApplied {
		x.maybeApplied.Store(true)
	}
	return earlier
}

// isNotApplied reports whether status says that the server has refused a request, or sent it elsewhere.
func isNotApplied(status int) bool {
	isRefusal := status/100 == 4 && status != http.StatusRequestTimeout
	return isRefusal || status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

// wasRedirectedInBase reports whether resp is of a later request than ours, which was done.
func (x *exchange) wasRedirectedInBase(resp *http.Response) bool {
	return resp.Request != nil && resp.Request.Response != x.req.Response && followsWrite(resp.Request, isWrite)
}

// whyNotRepeated is for a request that is not idempotent, and may have been sent.
func (x *exchange) whyNotRepeated() error {
	remedy := "if it does no harm twice, have Transport.Idempotent say so"
	if x.Idempotent == nil {
		remedy += "; if the server honours an Idempotency-Key, send one"
	}
	return fmt.Errorf("retryhttp: %w: %s (%s)", retry.ErrOutcomeUnknown, mark.UnsafeWriteText, remedy)
}
