package sqltest

import (
	"net"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
)

// A fault is what a proxy does to one message, and to its connection.
type fault string

const (
	dropped    fault = "dropped"
	replyCut   fault = "reply cut"
	replyReset fault = "reply reset"
	replyLate  fault = "reply late"
	replyHeld  fault = "reply held" // until release is closed

	requestLate fault = "request late" // the client is cut off, and the server gets the message later
)

// patience is how long a client waits for a reply. A late one takes twice that.
const patience = 500 * time.Millisecond

// proxy relays TCP, and brings a fault on the first message that matches.
type proxy struct {
	addr    string
	message *regexp.Regexp
	fault   fault
	fired   atomic.Bool
	release chan struct{}
}

func newProxy(t *testing.T, server, message string, f fault) *proxy {
	listener := testutil.Listen(t)
	p := &proxy{addr: listener.Addr().String(), message: regexp.MustCompile(message), fault: f, release: make(chan struct{})}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client, server)
		}
	}()
	return p
}

func (p *proxy) relay(client net.Conn, addr string) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer server.Close()

	var doomed atomic.Bool
	go pump(server, client, func(request []byte) bool {
		if p.message.Match(request) && p.fired.CompareAndSwap(false, true) {
			if p.fault == requestLate {
				_ = client.Close()
				time.Sleep(patience / 5)
			}
			doomed.Store(true)
			return p.fault != dropped
		}
		return true
	})
	pump(client, server, func([]byte) bool {
		if !doomed.Swap(false) {
			return true
		}
		switch p.fault {
		case replyLate:
			time.Sleep(2 * patience)
		case replyHeld:
			<-p.release
		case replyReset:
			testutil.Reset(client)
		}
		return p.fault == replyLate
	})
}

// pump copies until pass refuses a chunk, and then closes dst.
func pump(dst, src net.Conn, pass func([]byte) bool) {
	defer dst.Close()
	buf := make([]byte, 32<<10)
	for {
		n, err := src.Read(buf)
		if err != nil || !pass(buf[:n]) {
			return
		}
		if _, err := dst.Write(buf[:n]); err != nil {
			return
		}
	}
}
