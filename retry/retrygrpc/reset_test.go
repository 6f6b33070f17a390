package retrygrpc_test

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
	"google.golang.org/grpc"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

// turningAway is an HTTP/2 server that gives end each stream whose request has come.
func turningAway(t *testing.T, end func(f *http2.Framer, stream uint32) error) (addr string, streams *atomic.Int64) {
	listener := testutil.Listen(t)
	streams = new(atomic.Int64)
	serveConn := func(conn net.Conn) {
		defer conn.Close()
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		for err := framer.WriteSettings(); err == nil; {
			var frame http2.Frame
			frame, err = framer.ReadFrame()
			if data, ok := frame.(*http2.DataFrame); ok && data.StreamEnded() {
				streams.Add(1)
				err = end(framer, data.StreamID)
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serveConn(conn)
		}
	}()
	return listener.Addr().String(), streams
}

func resetWith(code http2.ErrCode) func(*http2.Framer, uint32) error {
	return func(f *http2.Framer, stream uint32) error { return f.WriteRSTStream(stream, code) }
}

var writeOptions = []grpc.CallOption{grpc.EmptyCallOption{}, retrygrpc.NotIdempotent()}

func TestAWriteThatTheServerNeverTookUpIsRetried(t *testing.T) {
	for name, end := range map[string]func(*http2.Framer, uint32) error{
		"REFUSED_STREAM": resetWith(http2.ErrCodeRefusedStream),
		"GOAWAY":         func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) },
	} {
		for _, opt := range writeOptions {
			addr, streams := turningAway(t, end)
			err := dialShop(t, addr, noWait)(t.Context(), "Pay", opt)
			testutil.Matches(t, err, retry.ErrMaxAttempts)
			testutil.Misses(t, err, retry.ErrOutcomeUnknown)
			if streams.Load() < 2 {
				t.Errorf("%s: sent %d times", name, streams.Load())
			}
		}
	}
}

func TestNoOtherResetIsAnAnswer(t *testing.T) {
	for code := http2.ErrCodeNo; code <= http2.ErrCodeHTTP11Required; code++ {
		if code == http2.ErrCodeRefusedStream {
			continue
		}
		for _, opt := range writeOptions {
			addr, streams := turningAway(t, resetWith(code))
			testutil.Matches(t, dialShop(t, addr, eager)(t.Context(), "Pay", opt), retry.ErrOutcomeUnknown)
			testutil.Equal(t, "sends after "+code.String(), streams.Load(), 1)
		}
	}
}

func TestARefusedStreamProvesNothingOfAnInnerInterceptorsEarlierRPC(t *testing.T) {
	addr, streams := turningAway(t, resetWith(http2.ErrCodeRefusedStream))
	twice := func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		_ = invoke(ctx, method, req, reply, cc, opts...)
		return invoke(ctx, method, req, reply, cc, opts...)
	}
	err := dialShop(t, addr, noWait, grpc.WithChainUnaryInterceptor(twice))(t.Context(), "Pay")
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	testutil.Equal(t, "streams", streams.Load(), 2)
}
