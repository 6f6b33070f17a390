// A user of retryriver.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryriver"
)

type email struct{}

func (email) Kind() string { return "email" }

func main() {
	worker := retryriver.Worker(retry.Policy{Attempts: 1}, func(context.Context, string, *river.Job[email]) error { return io.EOF })
	row := &rivertype.JobRow{Kind: "email", Attempt: 1, MaxAttempts: 25, ScheduledAt: time.Now()}
	err := worker.Work(context.Background(), &river.Job[email]{JobRow: row})
	if !retry.GaveUp(err) {
		log.Fatal("the policy did not decide: ", err)
	}
	fmt.Println(err)
}
