package retryhttp

import (
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/step"
)

// Middleware tells a server's callers when it has retried already, so that layers
// of services do not multiply each other's attempts. The handler only has to pass
// its request's context on.
//
// A request is exhausted once one of these has happened under that context, on any
// goroutine, unless a loop further out has retried that error:
//
//   - a loop gave up after at least one retry, but not on a cancel or on [retry.ErrNotDone]
//   - a loop gave up with [retry.ErrBudgetSpent] or [retry.ErrMaxRetryAfter]
//   - a call through a [Transport] or retrygrpc ended on a failure that carried the signal
//
// If the handler then answers 408, 429 or 5xx, Middleware adds the signal, the
// header Retries-Exhausted: true. It adds none if the handler set that header, or
// set a header that [RetryAfter] reads to anything but what a Transport got from below.
//
// A Transport that gets the signal gives up with [retry.ErrAlreadyRetried], unless
// its attempts are unlimited or the host is answering its other calls. The signal
// means "not now", so [Transient] and [retry.Policy.Next] ignore it.
//
// The handler gets a copy of the request. When it has returned, handlers further out
// see the pattern, the path values and the form that it has set there. Like any
// wrapper of a ResponseWriter, it keeps [net/http.MaxBytesReader] from closing the
// connection at its limit. The server then reads up to 256 KiB more before it does.
func Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		watched := &signalWriter{ResponseWriter: w, watch: step.Watch{Context: r.Context()}}
		inner := r.WithContext(&watched.watch)
		defer copyBack(r, inner)
		next.ServeHTTP(watched.withAbilitiesOf(w), inner)
	})
}

// wildcard finds the names in a pattern, of ServeMux or of a router such as chi.
var wildcard = regexp.MustCompile(`\{(\w+)`)

// copyBack gives outer what a router or a handler has set in its copy. Metrics name a
// request by its pattern, and the server deletes the files of a form that it can see.
func copyBack(outer, inner *http.Request) {
	if inner.Pattern != outer.Pattern {
		outer.Pattern = inner.Pattern
		for _, name := range wildcard.FindAllStringSubmatch(inner.Pattern, -1) {
			outer.SetPathValue(name[1], inner.PathValue(name[1]))
		}
	}
	if outer.ContentLength != 0 { // without a body, a goroutine that outlives the handler may still parse the query
		outer.Form = inner.Form
		outer.PostForm = inner.PostForm
		outer.MultipartForm = inner.MultipartForm
	}
}

// A signalWriter adds the signal to a failure's headers.
type signalWriter struct {
	http.ResponseWriter
	watch    step.Watch
	answered bool // the final status has been written
}

func (w *signalWriter) WriteHeader(status int) {
	if isFailure(status) && !w.answered && w.watch.Exhausted() && !w.hasOwnAdvice() {
		w.Header().Set(adapter.SignalHeader, "true")
	}
	w.answered = w.answered || status >= http.StatusOK
	w.ResponseWriter.WriteHeader(status)
}

func (w *signalWriter) hasOwnAdvice() bool {
	for name := range w.Header() {
		if strings.EqualFold(name, adapter.SignalHeader) {
			return true
		}
	}
	return slices.ContainsFunc(adviceIn(w.Header()), func(advice string) bool { return !w.watch.Heard(advice) })
}

// noteAdvice tells the Middleware above ctx what a response says of when to retry.
func noteAdvice(ctx context.Context, h http.Header) {
	for _, advice := range adviceIn(h) {
		step.NoteAdvice(ctx, advice)
	}
}

func adviceIn(h http.Header) (advice []string) {
	for _, name := range waitHeaders {
		if value := get(h, name); value != "" {
			advice = append(advice, name+": "+value)
		}
	}
	return advice
}
