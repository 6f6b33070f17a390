package retry

import "syscall"

// Windows' sockets fail with numbers of their own, most of which package
// syscall does not name.
var platformFaults = []error{
	syscall.Errno(64),    // ERROR_NETNAME_DELETED
	syscall.Errno(121),   // ERROR_SEM_TIMEOUT
	syscall.Errno(1225),  // ERROR_CONNECTION_REFUSED
	syscall.Errno(1231),  // ERROR_NETWORK_UNREACHABLE
	syscall.Errno(1232),  // ERROR_HOST_UNREACHABLE
	syscall.Errno(1236),  // ERROR_CONNECTION_ABORTED
	syscall.Errno(10051), // WSAENETUNREACH
	syscall.Errno(10052), // WSAENETRESET
	syscall.Errno(10053), // WSAECONNABORTED
	syscall.Errno(10054), // WSAECONNRESET
	syscall.Errno(10060), // WSAETIMEDOUT
	syscall.Errno(10061), // WSAECONNREFUSED
	syscall.Errno(10065), // WSAEHOSTUNREACH
}
