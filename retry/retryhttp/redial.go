package retryhttp

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"
)

// A redial replaces an HTTP/2 connection with one other. Left alone, net/http would dial
// for each request that finds the old one retired, or is queued on it at that moment.
// So one send retires it, then one dials, and the rest wait for that.
type redial struct {
	retired chan struct{} // gets one value, for the send that is to dial
	done    chan struct{}
	end     func() // closes done, and may be called again
}

// retireTime bounds the wait for a send to retire its connection. That is at once,
// unless there is none, it takes no more bytes, or Base fires no trace hooks.
const retireTime = 50 * time.Millisecond

func newRedial() *redial {
	r := &redial{retired: make(chan struct{}, 1), done: make(chan struct{})}
	r.end = sync.OnceFunc(func() { close(r.done) })
	return r
}

// retire returns a copy of req that retires its connection, and what to call when its send has ended.
func (r *redial) retire(req *http.Request) (_ *http.Request, onEnd func()) {
	if hostOf(req).Scheme != "https" {
		r.end()
	}
	limit := time.AfterFunc(retireTime, r.end)
	req = traced(req, &httptrace.ClientTrace{
		GotConn: func(got httptrace.GotConnInfo) {
			if secure, ok := got.Conn.(*tls.Conn); !ok || secure.ConnectionState().NegotiatedProtocol != "h2" {
				r.end()
			}
		},
		WroteHeaders: func() {
			if limit.Stop() {
				r.retired <- struct{}{}
			}
		},
	})
	req.Close = true
	return req, func() {
		if limit.Stop() {
			r.end()
		}
	}
}

// awaitTurn reports whether the send is the one to dial.
func (r *redial) awaitTurn(ctx context.Context) bool {
	select {
	case <-r.retired:
		return true
	case <-r.done:
	case <-ctx.Done():
	}
	return false
}

// dial is retire for the send that makes the new connection.
func (r *redial) dial(req *http.Request) (_ *http.Request, onEnd func()) {
	return traced(req, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { r.end() }}), r.end
}

func traced(req *http.Request, trace *httptrace.ClientTrace) *http.Request {
	return req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
}
