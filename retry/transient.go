package retry

import (
	"errors"
	"io"
	"net"
	"syscall"
)

// Transient reports whether err is a fault of the network that tends to pass: a
// timeout or [ErrAttemptTimeout]; a connection that was refused, reset or cut,
// or whose host is out of reach; or a temporary DNS failure. It is false for
// [ErrOutcomeUnknown], and for a host name that does not exist.
//
// [io.ErrUnexpectedEOF] is a cut connection. A plain [io.EOF] is not, since only
// the caller knows whether an answer was due.
//
// Transient does not say that the operation is safe to repeat.
func Transient(err error) bool {
	return isPassing(err) && !errors.Is(err, ErrOutcomeUnknown)
}

var isPassing = Any(
	isTimeout,
	Is(ErrAttemptTimeout, io.ErrUnexpectedEOF),
	Is(syscall.ECONNREFUSED, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE),
	Is(syscall.ENETRESET, syscall.ENETUNREACH, syscall.EHOSTUNREACH),
	Is(platformFaults...),
	Where(func(e *net.DNSError) bool { return e.IsTemporary }),
)

type timeouter interface {
	error
	Timeout() bool
}

func isTimeout(err error) bool { return holds(err, timeouter.Timeout) }
