package retryhttp

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

// StatusError is a response of 400 or more, as an error.
type StatusError struct {
	StatusCode int
	Header     http.Header // the response's own, not a copy
}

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
	return &StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
}
