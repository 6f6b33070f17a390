package retryhttp

import (
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/retry"
)

// Status matches an error that holds a [*StatusError] with one of the codes.
func Status(codes ...int) retry.Matcher {
	return retry.Code(func(e *StatusError) int { return e.StatusCode }, codes...)
}

// Transient reports whether err is a status of 408, 429, 500, 502, 503 or 504, or
// a fault of the network that tends to pass: what [retry.Transient] knows, a
// connection closed before the answer, or an HTTP/2 stream that was cut.
//
// It is false for a bad certificate, a bad scheme, an unknown host and
// [retry.ErrOutcomeUnknown]. It does not say that the request is safe to repeat.
func Transient(err error) bool { return transient(err) }

var transient = adapter.Known(
	Status(
		http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	),
	adapter.NetworkFault,
	retry.Is(net.ErrClosed), // net/http closed a dead connection under the request's writer
	retry.Where(isCut),
)

// isCut knows net/http's private errors by their messages.
func isCut(err error) bool {
	message := err.Error()
	if stream, ok := strings.CutPrefix(message, "stream error: stream ID "); ok {
		_, code, _ := strings.Cut(stream, "; ")
		return hasAnyPrefix(code, "INTERNAL_ERROR", "REFUSED_STREAM", "CANCEL", "NO_ERROR")
	}
	return hasAnyPrefix(message,
		"http: server closed idle connection",
		"http2: client connection lost",
		"http2: client conn is closed",
		"http2: client conn not usable",
		"http2: client conn could not be established",
		"http2: server sent GOAWAY and closed the connection",
		"http2: Transport received Server's graceful shutdown GOAWAY",
		"http2: Transport received GOAWAY from server",
	)
}

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}
