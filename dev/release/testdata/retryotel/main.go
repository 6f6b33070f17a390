// A user of retryotel.
package main

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryotel"
)

func main() {
	policy, err := retryotel.Instrument(retry.Policy{Attempts: 2}, nil)
	if err != nil {
		log.Fatal(err)
	}
	err = retry.Run(context.Background(), policy, func(context.Context) error { return io.EOF })
	if !retry.GaveUp(err) {
		log.Fatal("not retried: ", err)
	}
	fmt.Println(err)
}
