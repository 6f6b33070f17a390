package main

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

func grpcContest(ctx context.Context) contest {
	listener, server := must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	context.AfterFunc(ctx, server.Stop)

	caller := func(opts ...grpc.DialOption) func() {
		conn := must(grpc.NewClient("passthrough:///"+listener.Addr().String(),
			append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...))
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		client := grpc_health_v1.NewHealthClient(conn)
		return func() { must(client.Check(ctx, &grpc_health_v1.HealthCheckRequest{})) }
	}
	return contest{
		title:   "gRPC: a call on loopback",
		ours:    caller(grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(retry.Policy{}))),
		floor:   entry{"bare client", caller()},
		ofFloor: true, bar: 1.05,
	}
}
