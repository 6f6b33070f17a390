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

// UnusedAddr returns a loopback address that was ours a moment ago, and now
// refuses connections.
func UnusedAddr(t testing.TB) string {
	t.Helper()
	listener := Listen(t)
	OK(t, listener.Close())
	return listener.Addr().String()
}

// Reset closes conn with a TCP reset.
func Reset(conn net.Conn) {
	_ = conn.(*net.TCPConn).SetLinger(0)
	_ = conn.Close()
}
