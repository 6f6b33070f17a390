//go:build !windows

package retry

import (
	"net"
	"syscall"
)

var (
	noLocalPort    = []error{syscall.EADDRNOTAVAIL}
	localPortInUse = []error{syscall.EADDRINUSE}
)

// Package net sets IsTemporary here.
func isPlatformDNSFault(*net.DNSError) bool { return false }
