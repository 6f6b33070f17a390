package retrygrpc

import (
	"context"
	"io"
	"iter"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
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
// through the interceptor, so its retries are held only if p has a Host. The
// sequence ends when the server ends the RPC with OK.
//
// A stream that the server accepted, and that stayed open for a minute, counts as
// [retry.Progress], so a quiet watch outlives its cuts. One that ends in a status or a
// timeout before any header has come was not accepted.
func Stream[T any, C comparable](ctx context.Context, p retry.Policy, from C,
	open func(ctx context.Context, from C) (grpc.ServerStreamingClient[T], error),
	advance func(at C, m *T) (next C, deliver bool),
) iter.Seq2[*T, error] {
	p = withDefaults(p)
	return func(yield func(*T, error) bool) {
		var last error
		attempt := func(ctx context.Context, at C, feed *retry.Feed[*T, C]) error {
			var trailer metadata.MD
			stream, err := open(ctx, at)
			lasted := false
			if err == nil {
				opened := time.Now()
				trailer, err = relay(ctx, stream, at, advance, feed)
				lasted = err != nil && time.Since(opened) >= longStream && wasAccepted(ctx, stream, trailer)
			}
			last = err
			if err == nil {
				return nil
			}
			failure := failureOf(err, trailer)
			failure.AlreadyRetried = readSignal(ctx, err, trailer)
			failure.Throttled = status.Code(err) == codes.ResourceExhausted
			if lasted {
				failure.Err = retry.Progress(failure.Err)
			}
			return failure
		}
		for m, err := range retry.Stream(ctx, p, from, attempt) {
			if !yield(m, withStatus(ctx, err, last)) {
				return
			}
		}
	}
}

const longStream = time.Minute

// wasAccepted is for a stream that has failed. A server need send no header before its first
// message, so a stream that was cut without one counts too.
func wasAccepted(ctx context.Context, stream grpc.ClientStream, trailer metadata.MD) bool {
	header, _ := stream.Header() // nil if none has come
	return header != nil || (len(trailer) == 0 && ctx.Err() == nil)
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
