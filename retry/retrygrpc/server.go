package retrygrpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/step"
)

// UnaryServerInterceptor tells a server's callers when it has retried already, so
// that layers of services do not multiply each other's attempts. The handler only
// has to pass its context on.
//
// A call is exhausted once one of these has happened under that context, on any
// goroutine:
//
//   - a loop gave up after at least one retry, for any reason but a cancel
//   - a loop gave up with [retry.ErrBudgetSpent] or [retry.ErrMaxRetryAfter]
//   - a call through this package or retryhttp ended on a failure that carried the signal
//
// If the handler then returns an error, the interceptor adds the signal, the
// trailer retries-exhausted: true, and grpc-retry-pushback-ms: -1, which gRPC's
// built-in retries obey. It adds neither if the error has RetryInfo, or if the
// handler set one of those trailers itself.
func UnaryServerInterceptor() grpc.UnaryServerInterceptor {
	return func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		watch := &step.Watch{Context: ctx}
		reply, err := handler(watch, req)
		if err != nil && watch.Exhausted() && !hasOwnAdvice(ctx, err) {
			// This fails only if the caller has gone.
			_ = grpc.SetTrailer(ctx, metadata.Pairs(adapter.SignalTrailer, "true", pushbackKey, "-1"))
		}
		return reply, err
	}
}

// hasOwnAdvice reports whether the handler has said itself when to retry. It reads
// the trailer through a method that gRPC does not document, since a stream of our
// own in ctx would break grpc.SetSendCompressor.
func hasOwnAdvice(ctx context.Context, err error) bool {
	if _, found := retryInfo(err); found {
		return true
	}
	stream, ok := grpc.ServerTransportStreamFromContext(ctx).(interface{ Trailer() metadata.MD })
	if !ok {
		return false
	}
	trailer := stream.Trailer()
	return len(trailer.Get(pushbackKey)) > 0 || len(trailer.Get(adapter.SignalTrailer)) > 0
}
