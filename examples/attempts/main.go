// Attempts shows Do: the function picks a port by its attempt number, and
// vetoes a retry when it has run out of ports.
package main

import (
	"context"
	"fmt"
	"log"
	"net"

	"github.com/retrykit/retrykit/retry"
)

func main() {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	defer taken.Close()

	listener, err := listenOnAny(context.Background(), taken.Addr().String(), "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()
	fmt.Printf("got a %T\n", listener)

	_, err = listenOnAny(context.Background(), taken.Addr().String())
	fmt.Println("no port left:", err != nil)
}

func listenOnAny(ctx context.Context, addresses ...string) (net.Listener, error) {
	policy := retry.Policy{Attempts: retry.Unlimited, Backoff: retry.Constant(0)}
	return retry.Do(ctx, policy, func(ctx context.Context, attempt int) (net.Listener, bool, error) {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addresses[attempt-1])
		fmt.Printf("attempt %d of %d: listening: %t\n", attempt, len(addresses), err == nil)
		return listener, attempt < len(addresses), err
	})
}
