package retrygrpc_test

import (
	"context"
	"net"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

type handler func(context.Context) error

// server is a real server that answers with each handler in turn. The last repeats.
type server struct {
	grpc_health_v1.UnimplementedHealthServer
	*grpc.Server
	addr     string
	handlers []handler

	mu       sync.Mutex
	incoming []metadata.MD
}

func start(addr string, handlers ...handler) *server { return startWith(addr, nil, handlers...) }

func startWith(addr string, opts []grpc.ServerOption, handlers ...handler) *server {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		panic(err)
	}
	return startOn(listener, opts, handlers...)
}

// inMemory is serve and dial without a socket, so that a test can use virtual time.
func inMemory(t *testing.T, p retry.Policy, handlers ...handler) (*server, checker) {
	listener := bufconn.Listen(1 << 16)
	s := startOn(listener, nil, handlers...)
	t.Cleanup(s.Stop)
	return s, s.dial(t, p, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
}

func startOn(listener net.Listener, opts []grpc.ServerOption, handlers ...handler) *server {
	s := &server{Server: grpc.NewServer(opts...), addr: listener.Addr().String(), handlers: handlers}
	grpc_health_v1.RegisterHealthServer(s.Server, s)
	go func() { _ = s.Serve(listener) }()
	return s
}

func serve(t *testing.T, handlers ...handler) *server {
	s := start("127.0.0.1:0", handlers...)
	t.Cleanup(s.Stop)
	return s
}

func serveWith(t *testing.T, opt grpc.ServerOption, handlers ...handler) *server {
	s := startWith("127.0.0.1:0", []grpc.ServerOption{opt}, handlers...)
	t.Cleanup(s.Stop)
	return s
}

func (s *server) Check(ctx context.Context, _ *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	md, _ := metadata.FromIncomingContext(ctx)
	s.mu.Lock()
	s.incoming = append(s.incoming, md)
	handle := s.handlers[min(len(s.incoming), len(s.handlers))-1]
	s.mu.Unlock()
	return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_SERVING}, handle(ctx)
}

// seen returns the values of a key in each call that has arrived.
func (s *server) seen(key string) (values [][]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, md := range s.incoming {
		values = append(values, md[key])
	}
	return values
}

func (s *server) calls() int { return len(s.seen("")) }

type checker func(context.Context, ...grpc.CallOption) error

// dial returns a function that calls the server under p.
func (s *server) dial(t *testing.T, p retry.Policy, opts ...grpc.DialOption) checker {
	conn, err := grpc.NewClient("passthrough:///"+s.addr, append(opts,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(p)))...)
	testutil.OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return func(ctx context.Context, opts ...grpc.CallOption) error {
		reply, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{}, opts...)
		if err == nil {
			testutil.Equal(t, "reply", reply.GetStatus(), grpc_health_v1.HealthCheckResponse_SERVING)
		}
		return err
	}
}

func ok(context.Context) error       { return nil }
func hang(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }

// fail takes trailers as key, value, key, value.
func fail(err error, trailers ...string) handler {
	return func(ctx context.Context) error {
		_ = grpc.SetTrailer(ctx, metadata.Pairs(trailers...))
		return err
	}
}

var (
	errDown     = status.Error(codes.Unavailable, "down")
	unavailable = fail(errDown)
	noWait      = retry.Policy{Backoff: retry.Constant(0)}
)
