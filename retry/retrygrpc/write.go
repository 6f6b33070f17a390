package retrygrpc

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/retry"
)

var (
	errMayHaveRun = fmt.Errorf("retrygrpc: %w: the call is not idempotent and may have run", retry.ErrOutcomeUnknown)
	errUndeclared = fmt.Errorf("retrygrpc: %w: the call may have run "+
		"(if it does no harm twice, pass retrygrpc.Idempotent)", retry.ErrOutcomeUnknown)

	// errHandlerFailed stops a loop as an HTTP 500 does, and like that leaves a queue to deliver its job again.
	errHandlerFailed = mark.With(mark.UnsafeWrite, mark.With(mark.Harmless, errUndeclared))

	errNotIdempotent = errors.New("retrygrpc: the call is not idempotent")
	errHeadersCame   = errors.New("retrygrpc: the call is not idempotent, and its handler has sent headers")
	errToldNotTo     = errors.New("retrygrpc: the server's pushback said not to retry")
	errOwnDoing      = fmt.Errorf("retrygrpc: %w: an earlier attempt may be why the call was refused", retry.ErrOutcomeUnknown)
)

// noStream stands in an attempt's peer until gRPC overwrites that, as it does once
// there is a stream. A nil would prove nothing, since a net.Conn may have no address.
var noStream net.Addr = &net.UnixAddr{}

// proofOptions returns the options that didNotRun needs. With no room to keep the
// request, gRPC cannot send it again, and so hide a first send behind a second.
func (a *attempt) proofOptions() []grpc.CallOption {
	return []grpc.CallOption{
		grpc.MaxRetryRPCBufferSize(0), grpc.Peer(&a.peer), grpc.OnFinish(func(error) { a.finishes.Add(1) }),
	}
}

// isOneRPC reports whether our options reached gRPC, and for just one RPC. Without
// that, what they did not receive is no proof.
func (a *attempt) isOneRPC() bool { return a.finishes.Load() == 1 }

func (a *attempt) didNotRun() bool {
	return (a.isOneRPC() && !a.wasSent()) || a.wasTurnedAway()
}

// wasSent is false if there was no stream, or if the request could not be encoded. A
// server that cannot encode its reply says the same, but sends metadata with it.
func (a *attempt) wasSent() bool {
	message := status.Convert(a.err).Message()
	notEncoded := strings.HasPrefix(message, "grpc: error while marshaling") || strings.HasPrefix(message, "grpc: error while compressing")
	return a.peer.Addr != noStream && (!notEncoded || a.header != nil || len(a.trailer) > 0)
}

// isHandlersError reports whether a's status is one that the server has sent, and not one
// that gRPC has made up for a stream that ended without it.
func (a *attempt) isHandlersError() bool {
	code := status.Code(a.err)
	afterHeaders := a.header != nil && (code == codes.Unknown || code == codes.Internal) &&
		!isCut(a.err, a.trailer) && !strings.HasPrefix(status.Convert(a.err).Message(), resetMessage)
	return len(a.trailer) > 0 || afterHeaders
}

// turnedAwayMessages are what gRPC says of a stream that the server never took up.
var turnedAwayMessages = []string{
	resetMessage + "REFUSED_STREAM",
	"the stream is rejected because server is draining the connection",
	"the connection is draining",
}

// wasTurnedAway reports whether the server refused the stream, or had sent GOAWAY. A
// handler that passes on the same words from below sends metadata with them.
func (a *attempt) wasTurnedAway() bool {
	return a.isOneRPC() && a.header == nil && len(a.trailer) == 0 &&
		slices.Contains(turnedAwayMessages, status.Convert(a.err).Message())
}

// mayHaveRun reports whether the failure of an attempt that was sent leaves open
// what the handler did.
func (a *attempt) mayHaveRun() bool {
	s := status.Convert(a.err)
	if strings.HasPrefix(s.Message(), resetMessage) { // whatever code gRPC has made up for it
		return true
	}
	switch s.Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Internal, codes.Unknown:
		return true
	case codes.ResourceExhausted:
		return a.isReplyTooLarge(s.Message())
	}
	return false
}

// mayBeOwnDoing reports whether a call that has run would get a's status if it ran again.
func (a *attempt) mayBeOwnDoing(s safety) bool {
	switch status.Code(a.err) {
	case codes.AlreadyExists:
		return s != readOnly
	case codes.NotFound, codes.FailedPrecondition: // which a read gets too
		return s == idempotentWrite
	}
	return false
}

// isReplyTooLarge tells a reply from a request, of which gRPC says the same. If it
// is the reply, the sender that complains is the server, and the receiver is the
// client, which has had headers.
func (a *attempt) isReplyTooLarge(message string) bool {
	if strings.Contains(message, "trying to send message larger than max") ||
		strings.HasPrefix(message, "grpc: message too large") {
		return a.header != nil || len(a.trailer) > 0
	}
	return a.header != nil && strings.HasPrefix(message, "grpc: ") && strings.Contains(message, "larger than max")
}
