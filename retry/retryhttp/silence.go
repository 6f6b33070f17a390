package retryhttp

import (
	"net/http"
	"time"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/overload"
)

// This file leaves an HTTP/2 connection that may have gone silent, on which net/http would
// put every later request. The next send after a timeout has Close set. net/http then takes
// no more requests on that send's connection, and lets those that are on it finish.

// retireEvery keeps a server that is only slow from getting a new connection for each timeout.
const retireEvery = 30 * time.Second

// silences holds, for each host that has timed out, when a connection to it was last retired.
type silences = overload.Table[time.Time]

// noteTimeout has the next send retire its connection, if err is a timeout.
func (x *exchange) noteTimeout(err error) {
	if errtree.IsTimeout(err) {
		x.silences.Add(hostOf(x.req), func(*time.Time, overload.Tick) {})
	}
}

// retireIfSilent returns req as it is to be sent.
func (x *exchange) retireIfSilent(req *http.Request) *http.Request {
	if isUpgrade(req) { // which is HTTP/1, and has a Connection header of its own
		return req
	}
	x.silences.UpdateWatched(hostOf(x.req), func(retired *time.Time, _ overload.Tick) bool {
		if time.Since(*retired) >= retireEvery {
			*retired = time.Now()
			req = req.WithContext(req.Context()) // a shallow copy
			req.Close = true
		}
		return false
	})
	return req
}
