package retryhttp

import (
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/neterr"
	"github.com/retrykit/retrykit/retry"
)

// Status matches an error that holds a [*StatusError] with one of the codes.
func Status(codes ...int) retry.Matcher {
	return retry.Code(func(e *StatusError) int { return e.StatusCode }, codes...)
}

// Transient reports whether err is a failure that tends to pass:
//
//   - a status of 408, 429, 500, 502 to 504 or 520 to 524, or a 409 which says that a
//     request with the same idempotency key is still running, unless the response
//     has X-Should-Retry or Stripe-Should-Retry set to false
//   - what [retry.Transient] knows, and [io.EOF]
//   - a response or an HTTP/2 stream or connection that was cut
//   - an HTTP or SOCKS5 proxy that could not reach the server
//
// It is false for a bad certificate, a bad scheme, an unknown host and
// [retry.ErrOutcomeUnknown]. It does not say that the request is safe to repeat.
func Transient(err error) bool { return transient(err) }

var passingStatuses = []int{
	http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
	http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	520, 521, 522, 523, 524, // a CDN cannot reach its origin
}

var transient = adapter.Known(
	retry.Where(func(e *StatusError) bool {
		return (e.stillRunning || slices.Contains(passingStatuses, e.StatusCode)) && !forbidsRetry(e.Header)
	}),
	adapter.NetworkFault,
	retry.Is(net.ErrClosed), // net/http closed a dead connection under the request's writer
	adapter.Text(func(message string) bool {
		return isCut(message) || endsMidHeader(message) || neterr.IsProxyFault(message)
	}),
)

// The rest of this file knows the private errors of net/http, in Go 1.26 and
// 1.27, by their messages.

func isCut(message string) bool {
	if stream, ok := strings.CutPrefix(message, "stream error: stream ID "); ok {
		_, code, _ := strings.Cut(stream, "; ")
		return hasAnyPrefix(code, "INTERNAL_ERROR", "REFUSED_STREAM", "CANCEL", "NO_ERROR")
	}
	return hasAnyPrefix(message,
		"http: server closed idle connection",
		"http: unexpected EOF reading trailer",
		"net/http: cannot rewind body after connection loss",
		"http2: client connection lost",
		"http2: client connection force closed",
		"http2: client conn is closed",
		"http2: client conn not usable",
		"http2: client conn could not be established",
		"http2: closing connection with",
		"http2: no cached connection was available",
		"http2: server lowered stream limit to zero",
		"http2: server sent GOAWAY and closed the connection",
		"http2: Transport received Server's graceful shutdown GOAWAY",
		"http2: Transport received GOAWAY from server",
		"http2: Transport: cannot retry err",
		"tls: received record with version", // a record's header was damaged
		"tls: oversized record received",
	)
}

// endsMidHeader matches the complaints about a line of an HTTP/1 response that
// is the beginning of a good one. net/http does not say that the input ended there.
var endsMidHeader = regexp.MustCompile(`^malformed (` +
	`HTTP response "(H|HT|HTT|HTTP|HTTP/|HTTP/1|HTTP/1\.[01]?)"|` +
	`HTTP status code "(\d{0,2}|\d{3}\\r)"|` +
	`MIME header: missing colon: "([\w.-]+|\\r)"|` +
	`MIME header line: ".*\\r")$`).MatchString

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}
