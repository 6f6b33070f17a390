package retry

import (
	"net"
	"slices"
	"strings"
	"syscall"
)

// Windows' sockets fail with numbers of their own, most of which package
// syscall does not name.
var (
	platformFaults = []error{
		syscall.EHOSTDOWN,
		syscall.Errno(59),    // ERROR_UNEXP_NET_ERR
		syscall.Errno(64),    // ERROR_NETNAME_DELETED
		syscall.Errno(121),   // ERROR_SEM_TIMEOUT
		syscall.Errno(1225),  // ERROR_CONNECTION_REFUSED
		syscall.Errno(1231),  // ERROR_NETWORK_UNREACHABLE
		syscall.Errno(1232),  // ERROR_HOST_UNREACHABLE
		syscall.Errno(1234),  // ERROR_PORT_UNREACHABLE
		syscall.Errno(1236),  // ERROR_CONNECTION_ABORTED
		syscall.Errno(1256),  // ERROR_HOST_DOWN
		syscall.Errno(10050), // WSAENETDOWN
		syscall.Errno(10051), // WSAENETUNREACH
		syscall.Errno(10052), // WSAENETRESET
		syscall.Errno(10053), // WSAECONNABORTED
		syscall.Errno(10054), // WSAECONNRESET
		syscall.Errno(10055), // WSAENOBUFS
		syscall.Errno(10057), // WSAENOTCONN
		syscall.Errno(10060), // WSAETIMEDOUT
		syscall.Errno(10061), // WSAECONNREFUSED
		syscall.Errno(10064), // WSAEHOSTDOWN
		syscall.Errno(10065), // WSAEHOSTUNREACH
	}
	noLocalPort    = []error{syscall.EADDRNOTAVAIL, syscall.Errno(10049)} // WSAEADDRNOTAVAIL
	localPortInUse = []error{syscall.EADDRINUSE, syscall.Errno(10048)}    // WSAEADDRINUSE

	dnsFaults = []syscall.Errno{
		1460,  // ERROR_TIMEOUT
		9002,  // DNS_ERROR_RCODE_SERVER_FAILURE
		11002, // WSATRY_AGAIN
	}
)

// Of a failed lookup, package net keeps only the system's message.
func isPlatformDNSFault(e *net.DNSError) bool {
	return slices.ContainsFunc(dnsFaults, func(errno syscall.Errno) bool {
		return strings.HasSuffix(e.Err, errno.Error())
	})
}
