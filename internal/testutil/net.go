package testutil

import (
	"net"
	"testing"
)

// Listen listens on a free loopback port until the test ends.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	OK(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// UnusedAddr returns a loopback address that was free a moment ago, for a server
// that cannot be handed a listener.
func UnusedAddr(t testing.TB) string {
	t.Helper()
	for {
		listener := Listen(t)
		OK(t, listener.Close())
		// A program that another test is starting holds a copy of the listener for a
		// moment, which would pass for the server.
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			return listener.Addr().String()
		}
		_ = conn.Close()
	}
}

// RefusingAddr returns a loopback address that refuses connections until the
// test ends. A connection of ours holds its port, so that no listener is given it.
func RefusingAddr(t testing.TB) string {
	t.Helper()
	// A port that the dial chose would be shared with other dials.
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", Listen(t).Addr().String())
	OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

// Reset closes conn with a TCP reset.
func Reset(conn net.Conn) {
	_ = conn.(*net.TCPConn).SetLinger(0)
	_ = conn.Close()
}
