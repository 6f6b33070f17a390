package retrygrpc

import (
	"context"
	"io"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/retry"
)

// Stream resumes a server stream. open starts the RPC at a cursor, with the
// context that it is given. advance gives the cursor after m, and false for a
// message that is only a heartbeat or a bookmark.
//
// It is [retry.Stream] with the defaults, pushback and statuses of
// [UnaryClientInterceptor], except that
// Name has no default. Opening it again is taken to do no harm. It does not pass
// through the interceptor, so its retries are never held: its backoff alone paces
// them. The sequence ends when the server ends the RPC with OK.
func Stream[T any, C comparable](ctx context.Context, p retry.Policy, from C,
	open func(ctx context.Context, from C) (grpc.ServerStreamingClient[T], error),
	advance func(at C, m *T) (next C, deliver bool),
) iter.Seq2[*T, error] {
	p.Idempotent = false
	defaults.Fill(&p)
	return func(yield func(*T, error) bool) {
		var last error
		attempt := func(ctx context.Context, at C, feed *retry.Feed[*T, C]) error {
			var trailer metadata.MD
			stream, err := open(ctx, at)
			if err == nil {
				trailer, err = relay(ctx, stream, at, advance, feed)
			}
			last = err
			if err == nil {
				return nil
			}
			failure := failureOf(err, trailer)
			failure.AlreadyRetried = readSignal(ctx, err, trailer)
			return failure
		}
		for m, err := range retry.Stream(ctx, p, from, attempt) {
			if !yield(m, withStatus(ctx, err, last)) {
				return
			}
		}
	}
}

// relay feeds stream's messages on until it ends. With an error of the stream's
// it returns the trailer.
func relay[T any, C comparable](ctx context.Context, stream grpc.ServerStreamingClient[T], at C,
	advance func(C, *T) (C, bool), feed *retry.Feed[*T, C],
) (metadata.MD, error) {
	for ctx.Err() == nil {
		m, err := stream.Recv()
		if err == io.EOF {
			break
		}
		if err != nil {
			return stream.Trailer(), err
		}
		var deliver bool
		at, deliver = advance(at, m)
		if deliver {
			feed.Send(m, at) // if it is false, ctx has ended
		} else {
			feed.Skip(at)
		}
	}
	return nil, status.FromContextError(ctx.Err()).Err()
}
