package retrygrpc_test

import (
	"context"
	"iter"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

type message = grpc_health_v1.HealthCheckResponse

// Watch sends the three numbers after the one that is named as the service, and
// then ends as the next handler does.
func (s *server) Watch(req *grpc_health_v1.HealthCheckRequest, stream grpc.ServerStreamingServer[message]) error {
	after, _ := strconv.Atoi(req.GetService())
	for n := range 3 {
		if err := stream.Send(&message{Status: grpc_health_v1.HealthCheckResponse_ServingStatus(after + n + 1)}); err != nil {
			return err
		}
	}
	_, err := s.Check(stream.Context(), req)
	return err
}

func byNumber(_ int, m *message) (int, bool) { return int(m.GetStatus()), true }

func (s *server) watch(ctx context.Context, t *testing.T, p retry.Policy, advance func(int, *message) (int, bool)) iter.Seq2[*message, error] {
	conn, err := grpc.NewClient("passthrough:///"+s.addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	testutil.OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return retrygrpc.Stream(ctx, p, 0, func(ctx context.Context, after int) (grpc.ServerStreamingClient[message], error) {
		return grpc_health_v1.NewHealthClient(conn).Watch(ctx, &grpc_health_v1.HealthCheckRequest{Service: strconv.Itoa(after)})
	}, advance)
}

func numbers(seq iter.Seq2[*message, error]) (got []int, err error) {
	for m, err := range seq {
		if err != nil {
			return got, err
		}
		got = append(got, int(m.GetStatus()))
	}
	return got, nil
}

func TestAStreamIsResumedAfterItsHeadersAndSkipsBookmarks(t *testing.T) {
	s := serve(t, unavailable, unavailable, unavailable, unavailable, unavailable, ok)
	got, err := numbers(s.watch(t.Context(), t, noWait, func(at int, m *message) (int, bool) {
		testutil.Equal(t, "the cursor", at, int(m.GetStatus())-1)
		return at + 1, m.GetStatus()%3 == 1
	}))
	testutil.OK(t, err)
	testutil.Equal(t, "messages", got, []int{1, 4, 7, 10, 13, 16})
}

func TestHowAStreamFails(t *testing.T) {
	noCursor := func(at int, _ *message) (int, bool) { return at, true }
	for name, tc := range map[string]struct {
		handle  handler
		advance func(int, *message) (int, bool)
		code    codes.Code
		says    string
	}{
		"a code that is not retried": {fail(status.Error(codes.NotFound, "down")), byNumber, codes.NotFound, "down"},
		"a negative pushback":        {fail(errDown, pushback, "-1"), byNumber, codes.Unavailable, "down"},
		"a long pushback":            {fail(errDown, pushback, "61000"), byNumber, codes.Unavailable, "asked to wait too long"},
		"no cursor":                  {unavailable, noCursor, codes.Unavailable, "repeat an item"},
		"no cursor, and a pushback":  {fail(errDown, pushback, "-1"), noCursor, codes.Unavailable, "down"},
	} {
		got, err := numbers(serve(t, tc.handle, ok).watch(t.Context(), t, noWait, tc.advance))
		testutil.Equal(t, name, got, []int{1, 2, 3})
		if s := status.Convert(err); s.Code() != tc.code || s.Message() != "down" || !strings.Contains(err.Error(), tc.says) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheCodesOfAStreamThatIsEndedFromOurSide(t *testing.T) {
	s := serve(t, hang)
	_, err := numbers(s.watch(t.Context(), t, retry.Policy{Attempts: 1, AttemptTimeout: 50 * time.Millisecond}, byNumber))
	testutil.Matches(t, err, retry.ErrAttemptTimeout)
	testutil.Equal(t, "silence", status.Code(err), codes.DeadlineExceeded)

	_, err = numbers(s.watch(t.Context(), t, retry.Policy{Attempts: -1}, byNumber))
	testutil.Equal(t, "an invalid policy", status.Code(err), codes.Internal)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, err = range s.watch(ctx, t, noWait, byNumber) {
		cancel()
	}
	testutil.Equal(t, "a cancel", status.Code(err), codes.Canceled)
}

func TestAConsumersStopEndsTheRPC(t *testing.T) {
	arrived, ended := make(chan struct{}), make(chan struct{})
	s := serve(t, func(ctx context.Context) error { defer close(ended); close(arrived); return hang(ctx) })
	for _, err := range s.watch(t.Context(), t, noWait, byNumber) {
		testutil.OK(t, err)
		<-arrived
		break
	}
	<-ended
}

type quietWatch struct {
	grpc_health_v1.UnimplementedHealthServer
	watch handler
}

func (q quietWatch) Watch(_ *grpc_health_v1.HealthCheckRequest, stream grpc.ServerStreamingServer[message]) error {
	return q.watch(stream.Context())
}

func TestAQuietWatchOutlivesItsCuts(t *testing.T) {
	for name, tc := range map[string]struct {
		lasts       time.Duration
		header, cut bool
		timeout     time.Duration
		opens       int
	}{
		"ended after its header":        {lasts: time.Hour, header: true, opens: 10},
		"cut before any header":         {lasts: time.Hour, cut: true, opens: 10},
		"ended within a minute":         {lasts: 59 * time.Second, header: true, opens: 4},
		"turned away after a minute":    {lasts: time.Hour, opens: 4},
		"never answered, and timed out": {lasts: time.Hour, timeout: 2 * time.Minute, opens: 4},
	} {
		synctest.Test(t, func(t *testing.T) {
			listener := bufconn.Listen(1 << 16)
			conns := make(chan net.Conn, 20)
			var opens atomic.Int64
			rpc := grpc.NewServer()
			grpc_health_v1.RegisterHealthServer(rpc, quietWatch{watch: func(ctx context.Context) error {
				if opens.Add(1) == 10 {
					return nil
				}
				if tc.header {
					_ = grpc.SendHeader(ctx, nil)
				}
				select {
				case <-time.After(tc.lasts):
				case <-ctx.Done():
				}
				if tc.cut {
					_ = (<-conns).Close()
				}
				return errDown
			}})
			go func() { _ = rpc.Serve(listener) }()
			defer rpc.Stop()
			conn, err := grpc.NewClient("passthrough:///watch", grpc.WithTransportCredentials(insecure.NewCredentials()),
				grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
					conn, err := listener.DialContext(ctx)
					conns <- conn
					return conn, err
				}))
			testutil.OK(t, err)
			defer conn.Close()

			_, err = numbers(retrygrpc.Stream(t.Context(), retry.Policy{AttemptTimeout: tc.timeout}, 0, func(ctx context.Context, _ int) (grpc.ServerStreamingClient[message], error) {
				return grpc_health_v1.NewHealthClient(conn).Watch(ctx, new(grpc_health_v1.HealthCheckRequest))
			}, byNumber))

			testutil.Equal(t, "opens of a watch that is "+name, int(opens.Load()), tc.opens)
			testutil.Judges(t, "GaveUp", retry.GaveUp, err, tc.opens < 10)
		})
	}
}
