// Poll shows Until: it asks after a job until the job is done.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/retrykit/retrykit/retry"
)

type job struct {
	State   string
	Percent int
}

func (j job) done() bool { return j.State == "done" }

// export is a job that gets a quarter further each time it is asked after.
type export struct{ percent int }

func (e *export) status(context.Context) (job, error) {
	e.percent += 25
	if e.percent < 100 {
		return job{"running", e.percent}, nil
	}
	return job{"done", 100}, nil
}

func main() {
	policy := retry.Policy{
		Backoff:    retry.Constant(50 * time.Millisecond),
		MaxElapsed: time.Minute,
		OnRetry: func(_ context.Context, e retry.Event) {
			fmt.Printf("poll %d: %v, asking again in %v\n", e.Attempt, e.Err, e.Delay)
		},
	}
	j, err := retry.Until(context.Background(), policy, job.done, new(export).status)
	if err != nil {
		log.Fatalf("stuck at %d%%: %v", j.Percent, err)
	}
	fmt.Printf("%+v\n", j)
}
