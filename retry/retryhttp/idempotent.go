package retryhttp

import (
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/retrykit/retrykit/internal/adapter"
)

var keyHeaders = []string{"Idempotency-Key", "X-Idempotency-Key"}

// hasKey reports whether h has an idempotency key that is not blank.
func hasKey(h http.Header) bool { return hasKeyWith(h, 0) }

// sendsKey is hasKey without an entry that has no value, which is not sent.
func sendsKey(h http.Header) bool { return len(h) > 0 && hasKeyWith(h, 1) }

func hasKeyWith(h http.Header, leastValues int) bool {
	for name, values := range h {
		isKey := slices.ContainsFunc(keyHeaders, func(key string) bool { return strings.EqualFold(name, key) })
		if isKey && len(values) >= leastValues && !slices.ContainsFunc(values, adapter.IsBlankKey) {
			return true
		}
	}
	return false
}

// hideBlankKeys keeps net/http from replaying req by itself, as it would for a
// blank key when a reused connection dies. In lower case the header is still
// sent, but net/http does not see it. req must be our own shallow copy.
func hideBlankKeys(req *http.Request) *http.Request {
	for _, name := range keyHeaders {
		if values := req.Header[name]; slices.ContainsFunc(values, adapter.IsBlankKey) {
			req.Header = req.Header.Clone()
			delete(req.Header, name)
			req.Header[strings.ToLower(name)] = values
		}
	}
	return req
}

// A connTrace watches one attempt for proof that nothing was sent. A dial error
// is none: net/http may have sent the request on an earlier connection, and
// reports only the last dial. Nor is silence: Base may fire no hook at all.
type connTrace struct {
	asked atomic.Bool
	got   atomic.Int32 // connections
}

func (c *connTrace) watch(req *http.Request) *http.Request {
	return traced(req, &httptrace.ClientTrace{
		GetConn: func(string) { c.asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { c.got.Add(1) },
	})
}

func (c *connTrace) neverSent() bool { return c.asked.Load() && c.got.Load() == 0 }

// replayed reports whether net/http has sent the request again by itself.
func (c *connTrace) replayed() bool { return c.got.Load() > 1 }
