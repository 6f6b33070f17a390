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

	stillRunning bool // a 409 that says so of a request with the same idempotency key
	writeVerdict
	finalConflict
}

// writeVerdict tells a loop whether the request was a write that may have been applied.
type writeVerdict = mark.Report

// finalConflict tells retryriver, which knows of sends in earlier runs, whether a 409 is an answer.
type finalConflict = step.FinalConflict

// isStillRunning takes whether the request had an idempotency key, and whether an
// earlier send of it may have been applied.
func isStillRunning(resp *http.Response, keyed, earlierMaybeApplied bool) bool {
	return resp.StatusCode == http.StatusConflict && keyed && (earlierMaybeApplied || invitesRetry(resp.Header))
}

// Unwrap returns GaveUp, if it is set.
func (e *StatusError) Unwrap() error {
	if e.GaveUp == nil {
		return nil
	}
	return e.GaveUp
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
	e.finalConflict = finalConflict(!sendsKey(req.Header) || forbidsRetry(resp.Header))
	if noted, ok := req.Context().Value(noteOn{resp}).(note); ok {
		e.GaveUp = noted.gaveUp
		e.stillRunning = noted.stillRunning
		e.writeVerdict = writeVerdict(noted.write)
	} else {
		e.stillRunning = isStillRunning(resp, sendsKey(req.Header), false)
		e.writeVerdict = writeVerdict(plainWriteOf(req, resp.StatusCode))
	}
	return e
}

func newStatusError(resp *http.Response) *StatusError {
	return &StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
}

// A note is what a Transport knows of a response, and CheckStatus cannot see. It is
// in the context of the response's request. The body would not do, since http.Client
// wraps it when it has a Timeout.
type note struct {
	gaveUp       *retry.Error
	stillRunning bool
	write        mark.Flags
}

// noteOn is a context key. It names the response, since the context may be used
// for other requests.
type noteOn struct{ resp *http.Response }
