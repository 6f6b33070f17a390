package retryhttp

import (
	"cmp"
	"context"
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

// RetryAfter returns the wait that the response asks for. The retry loop honours
// it, as it does [retry.After].
func (e *StatusError) RetryAfter() time.Duration { return RetryAfter(e.Header) }

// CheckStatus returns nil for a status below 400, and otherwise a
// [*StatusError]. It neither reads nor closes the body.
func CheckStatus(resp *http.Response) error {
	if resp.StatusCode < http.StatusBadRequest {
		return nil
	}
	e := &StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
	if resp.Request != nil {
		e.GaveUp, _ = resp.Request.Context().Value(gaveUpOn{resp}).(*retry.Error)
	}
	return e
}

// gaveUpOn is a context key. It names the response, since the context may be
// used for other requests.
type gaveUpOn struct{ resp *http.Response }

// noteGaveUp leaves err for CheckStatus in the context of resp's request. The
// body would not do, since http.Client wraps it when it has a Timeout.
func noteGaveUp(resp *http.Response, sent *http.Request, err *retry.Error) {
	req := cmp.Or(resp.Request, sent)
	resp.Request = req.WithContext(context.WithValue(req.Context(), gaveUpOn{resp}, err))
}
