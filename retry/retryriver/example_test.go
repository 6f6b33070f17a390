package retryriver_test

import (
	"context"
	"fmt"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryriver"
)

func ExampleWorker() {
	worker := retryriver.Worker(retry.Policy{}, func(_ context.Context, key string, job *river.Job[email]) error {
		fmt.Println("sending to", job.Args.To, "with a key of", len(key), "characters")
		return nil
	})
	workers := river.NewWorkers() // for river.Config
	river.AddWorker(workers, worker)

	// River's client makes this call.
	row := &rivertype.JobRow{ID: 1, Attempt: 1, ScheduledAt: time.Now()}
	fmt.Println(worker.Work(context.Background(), &river.Job[email]{JobRow: row, Args: email{To: "ann@example.com"}}))
	// Output:
	// sending to ann@example.com with a key of 36 characters
	// <nil>
}
