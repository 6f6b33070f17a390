package main

import (
	"context"
	"log"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

func init() {
	down := func(context.Context, int) (grpc.ServerStreamingClient[int], error) {
		return nil, status.Error(codes.Unavailable, "down")
	}
	var last error
	for _, last = range retrygrpc.Stream(context.Background(), retry.Policy{Attempts: 2}, 0, down, nil) {
		continue
	}
	if !retry.GaveUp(last) {
		log.Fatal("the stream was not retried: ", last)
	}
}
