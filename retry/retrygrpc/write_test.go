package retrygrpc_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

var (
	eager = retry.Policy{If: retry.All(), Backoff: retry.Constant(0)}

	builtInRetries = grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 3,
		"initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`)
)

func TestAWriteThatHasLeftIsNeverSentAgainByAnyone(t *testing.T) {
	unknown := retrygrpc.Codes(codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Internal, codes.Unknown)
	for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
		failure := status.Error(code, "no")
		s := serve(t, fail(failure), ok)
		check := s.dial(t, eager, builtInRetries, grpc.WithChainUnaryInterceptor(retrygrpc.UnaryClientInterceptor(eager)))

		err := check(t.Context(), retrygrpc.NotIdempotent(), retrygrpc.WithHedge(&retry.Hedge{After: time.Microsecond}))

		testutil.Equal(t, code.String()+": calls", s.calls(), 1)
		testutil.Equal(t, "status", status.Convert(err).Err().Error(), failure.Error())
		testutil.Equal(t, code.String()+": unknown", errors.Is(err, retry.ErrOutcomeUnknown), unknown(failure))
	}
}

func TestAWriteThatIsCancelledOnItsWayIsUnknown(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := serve(t, func(ctx context.Context) error { cancel(); return hang(ctx) }).dial(t, eager)(ctx, retrygrpc.NotIdempotent())
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	testutil.Equal(t, "code", status.Code(err), codes.Canceled)
}

func TestAWriteThatNeverLeftIsRetried(t *testing.T) {
	s := serve(t, ok)
	var up atomic.Bool
	p := retry.Policy{Attempts: 2, Backoff: retry.Constant(time.Millisecond)}
	check := s.dial(t, p,
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: time.Millisecond, MaxDelay: time.Millisecond}, MinConnectTimeout: time.Minute}),
		grpc.WithContextDialer(func(_ context.Context, addr string) (net.Conn, error) {
			if !up.Load() {
				return nil, syscall.ECONNREFUSED
			}
			return net.Dial("tcp", addr)
		}))

	err := check(t.Context(), retrygrpc.NotIdempotent())
	testutil.Matches(t, err, retry.ErrMaxAttempts)
	testutil.Misses(t, err, retry.ErrOutcomeUnknown)

	p.Attempts, p.OnRetry = retry.Unlimited, func(context.Context, retry.Event) { up.Store(true) }
	testutil.OK(t, check(t.Context(), retrygrpc.NotIdempotent(), retrygrpc.WithPolicy(p)))
	testutil.Equal(t, "calls", s.calls(), 1)
}

func TestSilenceIsNoProofThatAWriteNeverLeft(t *testing.T) {
	invoker := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return errDown }
	testutil.Matches(t, retrygrpc.UnaryClientInterceptor(noWait)(t.Context(), "", nil, nil, nil, invoker, retrygrpc.NotIdempotent()), retry.ErrOutcomeUnknown)
}

func TestOnlyAReplyThatIsTooLargeLeavesADoubt(t *testing.T) {
	for name, tc := range map[string]struct {
		server grpc.ServerOption
		client grpc.CallOption
		ran    bool
	}{
		"the client will not take the reply":   {grpc.EmptyServerOption{}, grpc.MaxCallRecvMsgSize(1), true},
		"the server will not send the reply":   {grpc.MaxSendMsgSize(1), grpc.EmptyCallOption{}, true},
		"the client will not send the request": {grpc.EmptyServerOption{}, grpc.MaxCallSendMsgSize(1), false},
		"the server will not take the request": {grpc.MaxRecvMsgSize(1), grpc.EmptyCallOption{}, false},
	} {
		s := serveWith(t, tc.server, ok)
		conn, err := grpc.NewClient("passthrough:///"+s.addr, grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(eager)))
		testutil.OK(t, err)

		_, err = grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: strings.Repeat("x", 9)}, tc.client, retrygrpc.NotIdempotent())

		testutil.OK(t, conn.Close())
		testutil.Equal(t, "code", status.Code(err), codes.ResourceExhausted)
		if (s.calls() == 1) != tc.ran || errors.Is(err, retry.ErrOutcomeUnknown) != tc.ran {
			t.Errorf("%s: %d calls, then %v", name, s.calls(), err)
		}
	}
}

func TestWhichResourceExhaustedAfterHeadersIsOfTheReply(t *testing.T) {
	for message, ofTheReply := range map[string]bool{
		"grpc: message too large (5000000000 bytes)": true,
		"grpc: the quota is used up":                 false,
		"the order is larger than max":               false,
	} {
		s := serve(t, func(ctx context.Context) error {
			_ = grpc.SendHeader(ctx, metadata.Pairs("step", "1"))
			return status.Error(codes.ResourceExhausted, message)
		})
		err := s.dial(t, eager)(t.Context(), retrygrpc.NotIdempotent())
		testutil.Judges(t, "unknown", retry.Is(retry.ErrOutcomeUnknown), err, ofTheReply)
	}
}

// An anonymousConn has no address, which net.Conn allows.
type anonymousConn struct{ net.Conn }

func (anonymousConn) RemoteAddr() net.Addr { return nil }

func TestAConnectionWithNoAddressIsNoProofThatAWriteNeverLeft(t *testing.T) {
	s := serve(t, unavailable, ok)
	check := s.dial(t, eager, grpc.WithContextDialer(func(_ context.Context, addr string) (net.Conn, error) {
		conn, err := net.Dial("tcp", addr)
		return anonymousConn{conn}, err
	}))
	testutil.Matches(t, check(t.Context(), retrygrpc.NotIdempotent()), retry.ErrOutcomeUnknown)
	testutil.Equal(t, "calls", s.calls(), 1)
}
