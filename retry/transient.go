package retry

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"slices"
	"syscall"
)

// Transient reports whether err is a fault of the network that tends to pass:
//
//   - a timeout, or [ErrAttemptTimeout]
//   - a connection that was refused, reset or cut, or a TLS record damaged on the way
//   - a host or a network that is down or out of reach
//   - a machine that has run out of local ports or of socket buffers
//   - a temporary DNS failure
//
// It is false for [ErrOutcomeUnknown], and for a host name that does not exist.
// [io.ErrUnexpectedEOF] counts as a cut connection. A plain [io.EOF] does not,
// since only the caller knows whether an answer was due.
//
// Transient does not say that the operation is safe to repeat.
func Transient(err error) bool {
	return isPassing(err) && !errors.Is(err, ErrOutcomeUnknown)
}

var isPassing = Any(
	isTimeout,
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

type timeouter interface {
	error
	Timeout() bool
}

// isTimeout does not ask the wrappers that only pass the question on. The walk
// reaches what they wrap anyway, and asking them too would double the work at
// each level of a nest.
func isTimeout(err error) bool {
	return holds(err, func(e timeouter) bool {
		switch e.(type) {
		case *Error, *url.Error, *net.OpError, *fs.PathError, *os.SyscallError:
			return false
		}
		return e.Timeout()
	})
}
