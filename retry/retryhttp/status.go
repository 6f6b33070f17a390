package retryhttp

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// StatusError is a response of 400 or more, as an error.
type StatusError struct {
	StatusCode int
	Header     http.Header // the response's own, not a copy

	// GaveUp is set by [CheckStatus] if a [Transport] gave up on this response,
	// and is nil otherwise. It lets retry.Not(retry.GaveUp) keep a loop around
	// an http.Client from multiplying the transport's attempts.
	GaveUp *retry.Error

	stillRunning    bool // a 409 that says so of a request with the same idempotency key
	keyMaybeApplied bool // it does not say what came of a write with an idempotency key
	writeVerdict
	keyedStatus
}

// writeVerdict tells a loop whether the request was a write that may have been applied.
type writeVerdict = mark.Report

// keyedStatus tells retryriver whether the status is an answer to a key.
type keyedStatus = step.KeyedStatus

// isStillRunning takes whether the request had an idempotency key, and whether an
// earlier send of it may have been applied.
func isStillRunning(resp *http.Response, keyed, earlierMaybeApplied bool) bool {
	return resp.StatusCode == http.StatusConflict && keyed && (earlierMaybeApplied || invitesRetry(resp.Header))
}

// Unwrap leads to GaveUp, if it is set, and to [retry.ErrOutcomeUnknown] if a write with an
// idempotency key may have been applied.
func (e *StatusError) Unwrap() error {
	switch {
	case e.GaveUp != nil && e.keyMaybeApplied:
		return step.Explain(step.ErrKeyMaybeApplied, e.GaveUp)
	case e.GaveUp != nil:
		return e.GaveUp
	case e.keyMaybeApplied:
		return step.ErrKeyMaybeApplied
	}
	return nil
}

// ErrorType returns the status code, as OpenTelemetry's error.type has it.
func (e *StatusError) ErrorType() string { return strconv.Itoa(e.StatusCode) }

// Error returns the code and its standard text, and nothing that the server wrote. If a
// Transport gave up, it has the count and the reason too.
func (e *StatusError) Error() string {
	if e.GaveUp != nil && e.GaveUp.Last != nil {
		return e.GaveUp.Error()
	}
	return strings.TrimSpace(fmt.Sprint("HTTP ", e.StatusCode, " ", http.StatusText(e.StatusCode)))
}

// RetryAfter returns the wait that the response asks for, or the longer one that
// the other copy of a hedged request got. The retry loop honours it, as it does
// [retry.After].
func (e *StatusError) RetryAfter() time.Duration {
	wait := RetryAfter(e.Header)
	if asked, ok := errors.AsType[errtree.WaitRequester](e.Unwrap()); ok {
		wait = max(wait, asked.RetryAfter())
	}
	return wait
}

// CheckStatus returns nil for a status below 400, and otherwise a
// [*StatusError]. It neither reads nor closes the body.
//
// A loop that gets this error does not repeat a write that may have been applied:
// see the package's documentation.
func CheckStatus(resp *http.Response) error {
	if resp.StatusCode < http.StatusBadRequest {
		return nil
	}
	e := newStatusError(resp)
	req := resp.Request
	if req == nil {
		return e
	}
	e.keyedStatus = step.NewKeyedStatus(sendsKey(req.Header), forbidsRetry(resp.Header))
	if judged, ok := req.Context().Value(judgementOf{resp}).(judgement); ok {
		e.GaveUp = judged.gaveUp
		e.keyMaybeApplied = judged.keyMaybeApplied
		e.stillRunning = judged.stillRunning
		e.writeVerdict = writeVerdict(judged.write)
	} else {
		e.stillRunning = isStillRunning(resp, sendsKey(req.Header), false)
		e.keyMaybeApplied = sendsKey(req.Header) && isWrite(req) && leavesDoubt(resp.StatusCode)
		e.writeVerdict = writeVerdict(plainWriteOf(req, resp.StatusCode))
	}
	return e
}

func newStatusError(resp *http.Response) *StatusError {
	return &StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
}

// A judgement is what a Transport knows of a response, and CheckStatus cannot see. It is
// in the context of the response's request. The body would not do, since http.Client
// wraps it when it has a Timeout.
type judgement struct {
	keyMaybeApplied bool
	gaveUp          *retry.Error
	stillRunning    bool
	write           mark.Flags
}

// judgementOf is a context key. It names the response, since the context may be used
// for other requests.
type judgementOf struct{ resp *http.Response }
