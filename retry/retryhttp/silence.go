package retryhttp

// This file leaves an HTTP/2 connection that has gone silent, on which net/http
// would put every later request.
//
// A timeout makes its host suspect, unless the host has been heard from since that
// send began. The next send to the host has Close set, which retires the connection
// that it takes and spares the other streams. net/http would then dial for every
// request that finds no connection, so the sends that follow go one at a time until
// one has a new connection.

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/overload"
)

// A silence is what is known of a host at which a send has timed out.
type silence struct {
	suspect bool
	cleared overload.Tick // when it last answered, or a connection to it was retired
	redial  *redial       // may be nil
}

// A redial is the replacing of a connection that has been retired.
type redial struct {
	retired net.Conn
	turn    chan struct{} // holds a value while a send looks for a connection
	done    chan struct{}
}

// A silenceWatch follows one send.
type silenceWatch struct {
	x       *exchange
	began   overload.Tick
	endTurn func(net.Conn) // may be nil
}

// watchSilence returns req as it is to be sent. It may wait while ctx lasts.
func (x *exchange) watchSilence(ctx context.Context, req *http.Request) (*http.Request, silenceWatch) {
	var retires bool
	var pending *redial
	x.silences.Update(x.key, func(s *silence, now overload.Tick) {
		pending = s.redial
		if s.suspect && !isUpgrade(req) { // which is HTTP/1, and has a Connection header of its own
			*s = silence{cleared: now}
			retires = true
		}
	})
	watch := silenceWatch{x: x, began: x.silences.Now()}
	switch {
	case retires:
		req = onConn(req, x.beginRedial)
		req.Close = true
	case pending != nil && pending.awaitTurn(ctx):
		watch.endTurn = pending.endOfTurn()
		req = onConn(req, watch.endTurn)
	}
	return req, watch
}

// end notes how the send has ended.
func (w silenceWatch) end(answered bool, err error) {
	if w.endTurn != nil {
		w.endTurn(nil)
	}
	switch {
	case answered:
		w.x.silences.Update(w.x.key, func(s *silence, now overload.Tick) {
			s.suspect = false
			s.cleared = now
		})
	case errtree.IsTimeout(err):
		w.x.noteTimeout(w.began)
	}
}

// noteTimeout notes that nothing has come on a connection since a tick.
func (x *exchange) noteTimeout(since overload.Tick) {
	x.silences.Add(x.key, func(s *silence, _ overload.Tick) {
		if s.cleared <= since {
			s.suspect = true
		}
	})
}

// onConn returns a copy of req that calls got with its connection.
func onConn(req *http.Request, got func(net.Conn)) *http.Request {
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { got(info.Conn) }}
	return req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
}

func (x *exchange) beginRedial(retired net.Conn) {
	secure, ok := retired.(*tls.Conn)
	if !ok || secure.ConnectionState().NegotiatedProtocol != "h2" {
		return
	}
	r := &redial{retired: retired, turn: make(chan struct{}, 1), done: make(chan struct{})}
	x.silences.Update(x.key, func(s *silence, _ overload.Tick) { s.redial = r })
}

// awaitTurn reports whether the send is the one to look for a new connection.
func (r *redial) awaitTurn(ctx context.Context) bool {
	select {
	case r.turn <- struct{}{}:
		return true
	case <-r.done:
	case <-ctx.Done():
	}
	return false
}

// endOfTurn returns what a send calls with its connection, or with nil if it got
// none. Only the first call counts.
func (r *redial) endOfTurn() func(net.Conn) {
	var once sync.Once
	return func(got net.Conn) {
		once.Do(func() {
			if got == r.retired { // the send that retires it has not yet done so
				<-r.turn
			} else {
				close(r.done) // and the turn stays taken
			}
		})
	}
}
