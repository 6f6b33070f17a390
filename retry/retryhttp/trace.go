package retryhttp

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"

	"github.com/retrykit/retrykit/internal/neterr"
)

// A connTrace watches one send for proof that the request did not leave. A dial error is
// none: net/http may have sent the request on an earlier connection, and reports only the
// last dial. Nor is silence: Base may fire no hook at all.
//
// The hooks also fire for what Base sends on its own under the request's context, and do
// not say which request they are for. Where that leaves it open, the request counts as sent.
type connTrace struct {
	url *url.URL

	mu         sync.Mutex
	asked      bool // for a connection
	toOurHost  bool // the latest was asked for to the request's own host
	gotOurHost bool // a connection to that host was got
	answered   int  // connections on which a response has begun
	unanswered int
}

func (c *connTrace) watch(req *http.Request) *http.Request {
	c.url = req.URL
	trace := &httptrace.ClientTrace{GetConn: c.getConn, GotConn: c.gotConn, GotFirstResponseByte: c.gotResponse}
	return req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
}

func (c *connTrace) getConn(hostPort string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asked = true
	host, _, _ := net.SplitHostPort(hostPort)
	c.toOurHost = c.url != nil && (strings.EqualFold(hostPort, c.url.Host) || strings.EqualFold(host, c.url.Host))
}

func (c *connTrace) gotConn(httptrace.GotConnInfo) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unanswered++
	c.gotOurHost = c.gotOurHost || c.toOurHost
}

func (c *connTrace) gotResponse() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answered++
	c.unanswered = max(c.unanswered-1, 0)
}

// neverSent reports whether the send that failed with err provably did not leave.
func (c *connTrace) neverSent(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.answered > 0: // by another host, such as a token's, if ours was then out of reach
		return c.unanswered == 0 && c.toOurHost && !c.gotOurHost
	case c.unanswered <= 1 && c.isOfAnotherPath(err): // Base failed at its own request, which came first
		return true
	}
	return c.unanswered == 0 && (c.asked || neterr.IsRejection(err))
}

func (c *connTrace) isOfAnotherPath(err error) bool {
	failed, ok := errors.AsType[*url.Error](err)
	if !ok || c.url == nil {
		return false
	}
	other, err := url.Parse(failed.URL)
	return err == nil && !strings.HasSuffix(other.Path, c.url.Path)
}

// replayed reports whether net/http has sent the request again by itself, as it does
// when a connection breaks before any response.
func (c *connTrace) replayed(gotResponse bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if gotResponse && c.answered > 0 {
		return c.unanswered > 0
	}
	return c.unanswered > 1
}
