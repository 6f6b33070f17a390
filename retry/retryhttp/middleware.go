package retryhttp

import (
	"net/http"
	"strings"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/step"
)

// Middleware tells a server's callers when it has retried already, so that layers
// of services do not multiply each other's attempts. The handler only has to pass
// its request's context on.
//
// A request is exhausted once one of these has happened under that context, on any
// goroutine:
//
//   - a loop gave up after at least one retry, for any reason but a cancel
//   - a loop gave up with [retry.ErrBudgetSpent] or [retry.ErrMaxRetryAfter]
//   - a call through a [Transport] or retrygrpc ended on a failure that carried the signal
//
// If the handler then answers 408, 429 or 5xx, Middleware adds the signal, the
// header Retries-Exhausted: true. It adds none if the handler set that header or
// Retry-After itself. A Transport that gets the signal gives up with
// [retry.ErrAlreadyRetried], unless its attempts are unlimited. The signal means
// "not now", so [Transient] and [retry.Policy.Next] ignore it.
//
// Middleware reads nothing from the request, and changes nothing else.
func Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		watched := &signalWriter{ResponseWriter: w, watch: step.Watch{Context: r.Context()}}
		inner := r.WithContext(&watched.watch)
		defer copyBack(r, inner)
		next.ServeHTTP(watched.withAbilitiesOf(w), inner)
	})
}

// copyBack shows handlers further out what was set on our copy of their request.
// Tracing reads the Pattern, and the server deletes a MultipartForm's files.
func copyBack(outer, inner *http.Request) {
	if inner.Pattern != outer.Pattern {
		outer.Pattern = inner.Pattern
	}
	if inner.MultipartForm != outer.MultipartForm {
		outer.MultipartForm = inner.MultipartForm
	}
	if inner.Form != nil && outer.Form == nil {
		outer.Form, outer.PostForm = inner.Form, inner.PostForm
	}
}

// A signalWriter adds the signal to a failure's headers.
type signalWriter struct {
	http.ResponseWriter
	watch    step.Watch
	answered bool // the final status has been written
}

func (w *signalWriter) WriteHeader(status int) {
	fails := status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status/100 == 5
	if fails && !w.answered && w.watch.Exhausted() && !hasOwnAdvice(w.Header()) {
		w.Header().Set(adapter.SignalHeader, "true")
	}
	w.answered = w.answered || status >= http.StatusOK
	w.ResponseWriter.WriteHeader(status)
}

func hasOwnAdvice(h http.Header) bool {
	for name := range h {
		if strings.EqualFold(name, adapter.SignalHeader) || strings.EqualFold(name, "Retry-After") {
			return true
		}
	}
	return false
}
