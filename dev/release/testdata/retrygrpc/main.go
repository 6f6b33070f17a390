// A user of retrygrpc.
package main

import (
	"context"
	"fmt"
	"log"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

func main() {
	down := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
		return status.Error(codes.Unavailable, "down")
	}
	err := retrygrpc.UnaryClientInterceptor(retry.Policy{})(context.Background(), "/Ping", nil, nil, nil, down, retrygrpc.Idempotent())
	if !retry.GaveUp(err) {
		log.Fatal("not retried: ", err)
	}
	fmt.Println(err)
}
