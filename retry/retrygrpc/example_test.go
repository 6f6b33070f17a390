package retrygrpc_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

func connect(target string) *grpc.ClientConn {
	policy := retry.Policy{AttemptTimeout: 10 * time.Second}
	conn, err := grpc.NewClient(target,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(policy)),
		grpc.WithDisableRetry(),
	)
	if err != nil {
		log.Fatal(err)
	}
	return conn
}

func ExampleUnaryClientInterceptor() {
	server := start("127.0.0.1:0", unavailable, unavailable, ok)
	defer server.Stop()
	conn := connect(server.addr)
	defer conn.Close()

	reply, err := grpc_health_v1.NewHealthClient(conn).Check(context.Background(), &grpc_health_v1.HealthCheckRequest{})
	fmt.Println(reply.GetStatus(), err, "after", server.calls(), "calls")
	// Output: SERVING <nil> after 3 calls
}

func ExampleWithPolicy() {
	server := start("127.0.0.1:0", unavailable, ok)
	defer server.Stop()
	conn := connect(server.addr)
	defer conn.Close()
	ctx, client, request := context.Background(), grpc_health_v1.NewHealthClient(conn), &grpc_health_v1.HealthCheckRequest{}

	once := retrygrpc.WithPolicy(retry.Policy{Attempts: 1})
	_, err := client.Check(ctx, request, once)

	fmt.Println(status.Code(err), status.Convert(err).Message(), errors.Is(err, retry.ErrMaxAttempts))
	// Output: Unavailable down true
}

func ExampleCodes() {
	worthIt := retry.Any(
		retrygrpc.Codes(codes.Unavailable, codes.ResourceExhausted),
		retry.Is(retry.ErrAttemptTimeout, io.ErrUnexpectedEOF),
	)
	fmt.Println(worthIt(status.Error(codes.ResourceExhausted, "quota")), worthIt(status.Error(codes.NotFound, "gone")))
	// Output: true false
}

func ExampleWithHedge() {
	server := start("127.0.0.1:0", hang, ok)
	defer server.Stop()
	conn := connect(server.addr)
	defer conn.Close()
	ctx, client, request := context.Background(), grpc_health_v1.NewHealthClient(conn), &grpc_health_v1.HealthCheckRequest{}
	hedge := &retry.Hedge{After: 10 * time.Millisecond}

	reply, err := client.Check(ctx, request, retrygrpc.WithHedge(hedge))

	fmt.Println(reply.GetStatus(), err)
	// Output: SERVING <nil>
}

func ExampleStream() {
	server := start("127.0.0.1:0", unavailable, ok) // which sends three numbers, and breaks the first time
	defer server.Stop()
	conn := connect(server.addr)
	defer conn.Close()

	open := func(ctx context.Context, after int) (grpc.ServerStreamingClient[message], error) {
		return grpc_health_v1.NewHealthClient(conn).Watch(ctx, &grpc_health_v1.HealthCheckRequest{Service: fmt.Sprint(after)})
	}
	advance := func(_ int, m *message) (next int, deliver bool) { return int(m.GetStatus()), true }
	fmt.Println(numbers(retrygrpc.Stream(context.Background(), retry.Policy{}, 0, open, advance)))
	// Output: [1 2 3 4 5 6] <nil>
}

func ExampleIdempotent() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server, _ := startShop(listener, unavailable, unavailable, ok)
	defer server.Stop()
	conn := connect(listener.Addr().String())
	defer conn.Close()
	ctx := context.Background()

	err = conn.Invoke(ctx, "/shop.Shop/List", new(emptypb.Empty), new(emptypb.Empty))
	fmt.Println(errors.Is(err, retry.ErrOutcomeUnknown))

	err = conn.Invoke(ctx, "/shop.Shop/List", new(emptypb.Empty), new(emptypb.Empty), retrygrpc.Idempotent())
	fmt.Println(err)
	// Output:
	// true
	// <nil>
}

func ExampleNotIdempotent() {
	server := start("127.0.0.1:0", unavailable, ok)
	defer server.Stop()
	conn := connect(server.addr)
	defer conn.Close()
	ctx, client, request := context.Background(), grpc_health_v1.NewHealthClient(conn), &grpc_health_v1.HealthCheckRequest{}

	_, err := client.Check(ctx, request, retrygrpc.NotIdempotent())

	fmt.Println(status.Code(err), errors.Is(err, retry.ErrOutcomeUnknown), server.calls())
	// Output: Unavailable true 1
}

func ExampleUnaryServerInterceptor() {
	option := grpc.ChainUnaryInterceptor(retrygrpc.UnaryServerInterceptor())
	server := startWith("127.0.0.1:0", []grpc.ServerOption{option}, exhausted(unavailable)) // whose own loop gives up
	defer server.Stop()
	conn := connect(server.addr)
	defer conn.Close()

	_, err := grpc_health_v1.NewHealthClient(conn).Check(context.Background(), &grpc_health_v1.HealthCheckRequest{})

	fmt.Println(errors.Is(err, retry.ErrAlreadyRetried), server.calls())
	// Output: true 1
}
