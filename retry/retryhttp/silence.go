package retryhttp

// This file leaves an HTTP/2 connection that has gone silent, on which net/http
// would put every later request.
//
// A timeout makes its host suspect, unless the host has been heard from since that
// send began. The next send to the host has Close set, which retires the connection
// that it takes and spares the other streams. redial.go keeps the sends that follow
// from each dialling a new one.

import (
	"context"
	"net/http"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/overload"
)

// A silence is what is known of a host at which a send has timed out.
type silence struct {
	suspect bool
	cleared overload.Tick // when it last answered, or a connection to it was retired
	redial  *redial       // may be nil
}

// A silenceWatch follows one send.
type silenceWatch struct {
	x     *exchange
	began overload.Tick
	onEnd func() // may be nil
}

// watchSilence returns req as it is to be sent. It may wait while ctx lasts.
func (x *exchange) watchSilence(ctx context.Context, req *http.Request) (*http.Request, silenceWatch) {
	var retires bool
	var pending *redial
	x.silences.Update(x.key, func(s *silence, now overload.Tick) {
		pending = s.redial
		if s.suspect && !isUpgrade(req) { // which is HTTP/1, and has a Connection header of its own
			pending = newRedial()
			*s = silence{cleared: now, redial: pending}
			retires = true
		}
	})
	watch := silenceWatch{x: x, began: x.silences.Now()}
	switch {
	case retires:
		req, watch.onEnd = pending.retire(req)
	case pending != nil && pending.awaitTurn(ctx):
		req, watch.onEnd = pending.dial(req)
	}
	return req, watch
}

// end notes how the send has ended.
func (w silenceWatch) end(answered bool, err error) {
	if w.onEnd != nil {
		w.onEnd()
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
