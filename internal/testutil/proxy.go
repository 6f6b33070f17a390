package testutil

import (
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A Fault is what a [Proxy] does to a connection.
type Fault int

// The faults.
const (
	None       Fault = iota
	Cut              // close it
	Abort            // close it with a TCP reset
	Stall            // pass nothing more on, and leave it open
	Corrupt          // damage one byte, and go on
	CutRequest       // close it, counting the client's bytes and not the server's
)

// A Plan gives the fault of connection n, from 0, and how many of the server's
// bytes pass before it. Only connections that reach the server count. Calls do
// not overlap.
type Plan func(n int) (_ Fault, after int64)

// RandomPlan brings one of faults on each of the first count connections, after
// lo to hi bytes.
func RandomPlan(seed uint64, count int, lo, hi int64, faults ...Fault) Plan {
	r := rand.New(rand.NewPCG(seed, 0))
	return func(n int) (Fault, int64) {
		if n >= count {
			return None, 0
		}
		return faults[r.IntN(len(faults))], lo + r.Int64N(hi-lo+1)
	}
}

// Proxy relays TCP on loopback, with faults.
type Proxy struct {
	Addr   string
	Faults atomic.Int64 // how many have come about
}

// NewProxy starts a proxy to server, which lasts until the test ends.
func NewProxy(t testing.TB, server string, plan Plan) *Proxy {
	listener := Listen(t)
	p := &Proxy{Addr: listener.Addr().String()}
	go func() {
		for n := 0; ; {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", server)
			if err != nil {
				_ = client.Close()
				continue
			}
			fault, after := plan(n)
			n++
			go p.relay(client, upstream, fault, after)
		}
	}()
	return p
}

func (p *Proxy) relay(client, server net.Conn, fault Fault, after int64) {
	var requests sync.WaitGroup
	defer requests.Wait()
	defer client.Close()
	requests.Go(func() {
		defer server.Close()
		if fault != CutRequest {
			_, _ = io.Copy(server, client)
		} else if _, err := io.CopyN(server, client, after); err == nil {
			p.Faults.Add(1)
		}
	})

	if fault == None || fault == CutRequest {
		_, _ = io.Copy(client, server)
		return
	}
	if _, err := io.CopyN(client, server, after); err != nil {
		return
	}
	next := make([]byte, 1) // a fault needs a byte to act on
	if _, err := io.ReadFull(server, next); err != nil {
		return
	}
	p.Faults.Add(1)
	switch fault {
	case Cut:
		_ = client.(*net.TCPConn).CloseWrite() // a Close with requests unread would be a reset
		requests.Wait()
	case Abort:
		Reset(client)
	case Stall:
		requests.Wait()
	case Corrupt:
		_, _ = client.Write([]byte{^next[0]})
		_, _ = io.Copy(client, server)
	}
}
