package retryhttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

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
}

// isStillRunning takes whether the request had an idempotency key, and whether an
// earlier send of it may have been applied.
func isStillRunning(resp *http.Response, keyed, followsDoubt bool) bool {
	return resp.StatusCode == http.StatusConflict && keyed && (followsDoubt || invitesRetry(resp.Header))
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

// Error returns the code and its standard text, and nothing that the server wrote.
func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprint("HTTP ", e.StatusCode, " ", http.StatusText(e.StatusCode)))
}

// RetryAfter returns the wait that the response asks for, or the longer one that
// the other copy of a hedged request got. The retry loop honours it, as it does
// [retry.After].
func (e *StatusError) RetryAfter() time.Duration {
	wait := RetryAfter(e.Header)
	if asked, ok := errors.AsType[waitRequester](e.Unwrap()); ok {
		wait = max(wait, asked.RetryAfter())
	}
	return wait
}

type waitRequester interface {
	error
	RetryAfter() time.Duration
}

// CheckStatus returns nil for a status below 400, and otherwise a
// [*StatusError]. It neither reads nor closes the body.
func CheckStatus(resp *http.Response) error {
	if resp.StatusCode < http.StatusBadRequest {
		return nil
	}
	e := &StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
	if req := resp.Request; req != nil {
		noted, _ := req.Context().Value(noteOn{resp}).(note)
		e.GaveUp, e.stillRunning = noted.gaveUp, noted.stillRunning || isStillRunning(resp, sendsKey(req.Header), false)
	}
	return e
}

// A note is what a Transport knows of a response, and CheckStatus cannot see.
type note struct {
	gaveUp       *retry.Error
	stillRunning bool
}

// noteOn is a context key. It names the response, since the context may be used
// for other requests.
type noteOn struct{ resp *http.Response }

// noteFailure leaves a note of the call's error in the context of resp's request.
// The body would not do, since http.Client wraps it when it has a Timeout.
func noteFailure(resp *http.Response, sent *http.Request, err error) {
	var n note
	n.gaveUp, _ = err.(*retry.Error)
	if status, ok := errors.AsType[*StatusError](err); ok {
		n.stillRunning = status.stillRunning
	}
	if n != (note{}) {
		req := cmp.Or(resp.Request, sent)
		resp.Request = req.WithContext(context.WithValue(req.Context(), noteOn{resp}, n))
	}
}
