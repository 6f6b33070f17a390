// A user of the root module.
package main

import (
	"context"
	"fmt"
	"io"
	"log"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retrysql"
)

func main() {
	policy := retry.Policy{If: retry.All(retryhttp.Transient, retrysql.Transient)}
	attempts, err := retry.Do(context.Background(), policy, func(_ context.Context, attempt int) (int, bool, error) {
		if attempt < 3 {
			return 0, true, io.EOF
		}
		return attempt, false, nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("succeeded at attempt", attempts)
}
