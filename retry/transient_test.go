package retry_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func opError(op string, errno error) error {
	return &net.OpError{Op: op, Err: os.NewSyscallError(op, errno)}
}

func TestTransient(t *testing.T) {
	for want, errs := range map[bool][]error{
		true: {
			context.DeadlineExceeded, os.ErrDeadlineExceeded, retry.ErrAttemptTimeout, io.ErrUnexpectedEOF,
			syscall.ETIMEDOUT, syscall.EPIPE, syscall.ECONNABORTED, syscall.EHOSTUNREACH,
			syscall.ENETDOWN, syscall.ENETUNREACH, syscall.ENETRESET, syscall.ENOBUFS, syscall.ENOTCONN,
			opError("dial", syscall.EADDRNOTAVAIL), opError("dial", syscall.EADDRINUSE), opError("read", syscall.ETIMEDOUT),
			&url.Error{Err: &fs.PathError{Err: os.ErrDeadlineExceeded}},
			&net.OpError{Op: "local error", Err: tls.AlertError(20)}, &net.OpError{Op: "remote error", Err: tls.AlertError(22)},
			&net.DNSError{IsTemporary: true}, &net.DNSError{IsTimeout: true},
			errors.Join(&net.DNSError{IsNotFound: true}, wrap(os.ErrDeadlineExceeded)),
		},
		false: {
			nil, errA, io.EOF, context.Canceled, net.ErrClosed, os.ErrNotExist, syscall.EACCES,
			opError("listen", syscall.EADDRNOTAVAIL), opError("listen", syscall.EADDRINUSE),
			&net.OpError{Op: "remote error", Err: tls.AlertError(42)}, &net.OpError{Op: "read", Err: tls.AlertError(20)},
			&net.DNSError{IsNotFound: true}, errors.Join(syscall.ECONNRESET, retry.ErrOutcomeUnknown),
		},
	} {
		for _, err := range errs {
			testutil.Equal(t, fmt.Sprintf("Transient(%#v)", err), retry.Transient(err), want)
		}
	}
}

func TestTransientKnowsRealSocketErrors(t *testing.T) {
	listener := testutil.Listen(t)
	client, err := net.Dial("tcp", listener.Addr().String())
	testutil.OK(t, err)
	defer client.Close()
	server, err := listener.Accept()
	testutil.OK(t, err)
	testutil.OK(t, listener.Close())
	faults := map[string]error{}

	testutil.OK(t, client.SetReadDeadline(time.Now()))
	_, faults["timeout"] = client.Read(make([]byte, 1))

	testutil.OK(t, client.SetReadDeadline(time.Time{}))
	testutil.Reset(server)
	_, faults["reset"] = client.Read(make([]byte, 1))
	_, faults["write after reset"] = client.Write([]byte("x"))
	_, faults["refused"] = net.Dial("tcp", testutil.RefusingAddr(t))

	for name, err := range faults {
		testutil.Judges(t, name+": Transient", retry.Transient, err, true)
	}
}
