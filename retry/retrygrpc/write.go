package retrygrpc

import (
	"fmt"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/retry"
)

// NotIdempotent is for a method that must not run twice. The call is never hedged,
// and is retried only if it provably never left the client. gRPC's built-in
// retries do not repeat it either.
//
// Once it has left, Unavailable, DeadlineExceeded, Canceled, Internal and Unknown
// match [retry.ErrOutcomeUnknown], and keep their status. So does the
// ResourceExhausted that gRPC itself gives for a reply that is too large. Any
// other code is the server's answer.
func NotIdempotent() grpc.CallOption { return notIdempotentOption{} }

type notIdempotentOption struct{ grpc.EmptyCallOption }

var errMayHaveRun = fmt.Errorf("retrygrpc: %w: the call is not idempotent and may have run", retry.ErrOutcomeUnknown)

// proofOptions returns the options that neverLeft needs. With no room to keep the
// request, gRPC cannot send it again, and so hide a first send behind a second.
func (a *attempt) proofOptions() []grpc.CallOption {
	return []grpc.CallOption{grpc.MaxRetryRPCBufferSize(0), grpc.Peer(&a.peer), grpc.OnFinish(func(error) { a.finished.Store(true) })}
}

// neverLeft reports whether gRPC ended the attempt before it had a stream, which is
// when it names the peer. No peer alone is no proof: our options may not have reached it.
func (a *attempt) neverLeft() bool { return a.finished.Load() && a.peer.Addr == nil }

// mayHaveRun reports whether the failure of an attempt that was sent leaves open
// what the handler did.
func (a *attempt) mayHaveRun() bool {
	s := status.Convert(a.err)
	switch s.Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Internal, codes.Unknown:
		return true
	case codes.ResourceExhausted:
		return a.isReplyTooLarge(s.Message())
	}
	return false
}

// isReplyTooLarge tells a reply from a request, of which gRPC says the same. If it
// is the reply, the sender that complains is the server, and the receiver is the
// client, which has had headers.
func (a *attempt) isReplyTooLarge(message string) bool {
	if strings.Contains(message, "trying to send message larger than max") || strings.HasPrefix(message, "grpc: message too large") {
		return a.header != nil || len(a.trailer) > 0
	}
	return a.header != nil && strings.HasPrefix(message, "grpc: ") && strings.Contains(message, "larger than max")
}
