package services

import (
	"context"
	"database/sql"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/dbserver"
)

const callers = 8

func openPostgres(t *testing.T, addr string) *sql.DB {
	db, err := sql.Open("pgx", dbserver.PostgresDSN(addr))
	testutil.OK(t, err)
	db.SetMaxIdleConns(callers)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// The health service stands for any other: its request holds a text, and its
// reply a number.
type (
	request = grpc_health_v1.HealthCheckRequest
	reply   = grpc_health_v1.HealthCheckResponse
)

func replyOf(n int) *reply {
	return &reply{Status: grpc_health_v1.HealthCheckResponse_ServingStatus(n)}
}

type service struct {
	grpc_health_v1.UnimplementedHealthServer
	check func(ctx context.Context, text string) (int, error)
	watch func(text string, stream grpc.ServerStreamingServer[reply]) error
}

func (s service) Check(ctx context.Context, req *request) (*reply, error) {
	n, err := s.check(ctx, req.GetService())
	return replyOf(n), err
}

func (s service) Watch(req *request, stream grpc.ServerStreamingServer[reply]) error {
	return s.watch(req.GetService(), stream)
}

func (s service) serve(t *testing.T, opts ...grpc.ServerOption) (addr string) {
	listener, server := testutil.Listen(t), grpc.NewServer(opts...)
	grpc_health_v1.RegisterHealthServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func dial(t *testing.T, addr string, opts ...grpc.DialOption) grpc_health_v1.HealthClient {
	soon := backoff.Config{BaseDelay: time.Millisecond, MaxDelay: time.Millisecond}
	conn, err := grpc.NewClient("passthrough:///"+addr, append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: soon, MinConnectTimeout: time.Minute}))...)
	testutil.OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return grpc_health_v1.NewHealthClient(conn)
}
