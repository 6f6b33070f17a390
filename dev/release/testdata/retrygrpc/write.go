package main

import (
	"context"
	"errors"
	"log"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

func init() {
	down := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
		return status.Error(codes.Unavailable, "down")
	}
	handler := func(ctx context.Context, _ any) (any, error) {
		return nil, retrygrpc.UnaryClientInterceptor(retry.Policy{})(ctx, "/Pay", nil, nil, nil, down, retrygrpc.NotIdempotent())
	}
	_, err := retrygrpc.UnaryServerInterceptor()(context.Background(), nil, nil, handler)
	if !errors.Is(err, retry.ErrOutcomeUnknown) {
		log.Fatal("a write that may have run: ", err)
	}
}
