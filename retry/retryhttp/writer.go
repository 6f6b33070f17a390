package retryhttp

// This file passes a ResponseWriter's other methods through a signalWriter.

import (
	"io"
	"net/http"
)

// withAbilitiesOf returns w as a Flusher, a Hijacker and a ReaderFrom only where
// inner is one, since handlers choose their way by these.
func (w *signalWriter) withAbilitiesOf(inner http.ResponseWriter) http.ResponseWriter {
	flusher, flushes := inner.(http.Flusher)
	hijacker, hijacks := inner.(http.Hijacker)
	reader, reads := inner.(io.ReaderFrom)
	switch {
	case flushes && hijacks && reads:
		return struct {
			*signalWriter
			http.Flusher
			http.Hijacker
			io.ReaderFrom
		}{w, flusher, hijacker, reader}
	case flushes && hijacks:
		return struct {
			*signalWriter
			http.Flusher
			http.Hijacker
		}{w, flusher, hijacker}
	case flushes && reads:
		return struct {
			*signalWriter
			http.Flusher
			io.ReaderFrom
		}{w, flusher, reader}
	case hijacks && reads:
		return struct {
			*signalWriter
			http.Hijacker
			io.ReaderFrom
		}{w, hijacker, reader}
	case flushes:
		return struct {
			*signalWriter
			http.Flusher
		}{w, flusher}
	case hijacks:
		return struct {
			*signalWriter
			http.Hijacker
		}{w, hijacker}
	case reads:
		return struct {
			*signalWriter
			io.ReaderFrom
		}{w, reader}
	}
	return w
}

func (w *signalWriter) Write(p []byte) (int, error) {
	w.answered = true
	return w.ResponseWriter.Write(p)
}

func (w *signalWriter) WriteString(s string) (int, error) {
	w.answered = true
	return io.WriteString(w.ResponseWriter, s)
}

// Unwrap and FlushError are for http.ResponseController.
func (w *signalWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
func (w *signalWriter) FlushError() error {
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *signalWriter) Push(target string, opts *http.PushOptions) error {
	if pusher, ok := w.ResponseWriter.(http.Pusher); ok {
		return pusher.Push(target, opts)
	}
	return http.ErrNotSupported
}

// CloseNotify is deprecated, but some routers call it without checking that it is there.
func (w *signalWriter) CloseNotify() <-chan bool {
	if notifier, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}
