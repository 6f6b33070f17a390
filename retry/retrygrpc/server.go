package retrygrpc

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/step"
)

// UnaryServerInterceptor tells a server's callers when it has retried already, so
// that layers of services do not multiply each other's attempts. The handler only
// has to pass its context on.
//
// A call is exhausted as a request is for retryhttp.Middleware: a loop under that
// context has used up its retries, or has had the signal from below.
//
// If the handler then fails with Unavailable, DeadlineExceeded, ResourceExhausted,
// Internal, Unknown or DataLoss, the interceptor adds the signal, the trailer
// retries-exhausted: true, and grpc-retry-pushback-ms: -1, which gRPC's built-in
// retries obey. Any other code is an answer, and gets neither. Nor does a failure
// for which the handler set one of those trailers or a RetryInfo itself, unless it
// only passes on what came from below.
func UnaryServerInterceptor() grpc.UnaryServerInterceptor {
	return func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		watch := &step.Watch{Context: ctx}
		reply, err := handler(watch, req)
		if watch.Exhausted() && isFailure(err) && !hasOwnAdvice(watch, err) {
			// This fails only if the caller has gone.
			_ = grpc.SetTrailer(ctx, metadata.Pairs(adapter.SignalTrailer, "true", pushbackKey, "-1"))
		}
		return reply, err
	}
}

// hasOwnAdvice reports whether the handler has said itself when to retry. It reads
// the trailer through a method that gRPC does not document, since a stream of our
// own in the context would break grpc.SetSendCompressor.
func hasOwnAdvice(watch *step.Watch, err error) bool {
	var trailer metadata.MD
	if stream, ok := grpc.ServerTransportStreamFromContext(watch).(interface{ Trailer() metadata.MD }); ok {
		trailer = stream.Trailer()
	}
	isOwn := func(advice string) bool { return !watch.Heard(advice) }
	return len(trailer.Get(adapter.SignalTrailer)) > 0 || slices.ContainsFunc(adviceIn(err, trailer), isOwn)
}
