package retry

import (
	"io"
	"net"
	"slices"
	"syscall"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/mark"
)

// Transient reports whether err is a fault of the network that tends to pass:
//
//   - a timeout, or [ErrAttemptTimeout]
//   - a connection that was refused, reset or cut, or a TLS record damaged on the way
//   - a host or a network that is down or out of reach
//   - a machine that has run out of local ports or of socket buffers
//   - a temporary DNS failure
//
// It is false for a host name that does not exist, and for an [ErrOutcomeUnknown] that stops a loop.
// [io.ErrUnexpectedEOF] counts as a cut connection. A plain [io.EOF] does not,
// since only the caller knows whether an answer was due.
//
// Transient does not say that the operation is safe to repeat.
func Transient(err error) bool {
	return isPassing(err) && mark.Read(err).Unknown == mark.Known
}

var isPassing = Any(
	errtree.IsTimeout,
	Is(ErrAttemptTimeout, io.ErrUnexpectedEOF),
	Is(syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE, syscall.ENOTCONN),
	Is(syscall.ENETRESET, syscall.ENETDOWN, syscall.ENETUNREACH, syscall.EHOSTUNREACH, syscall.ENOBUFS),
	Is(platformFaults...),
	All(Is(noLocalPort...), Not(during("listen"))), // to a listener it means a wrong address
	All(Is(localPortInUse...), during("dial")),
	Where(isDamagedRecord),
	Where(func(e *net.DNSError) bool { return e.IsTemporary || isPlatformDNSFault(e) }),
)

func during(op string) Matcher {
	return Code(func(e *net.OpError) string { return e.Op }, op)
}

// isDamagedRecord knows the alerts of crypto/tls, whose type is private.
func isDamagedRecord(e *net.OpError) bool {
	return (e.Op == "local error" || e.Op == "remote error") && e.Err != nil &&
		slices.Contains([]string{"tls: bad record MAC", "tls: record overflow", "tls: unexpected message"}, e.Err.Error())
}
