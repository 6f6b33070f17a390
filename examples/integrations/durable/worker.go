package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// policy would serve an in-process retry.Run just as well. Its Attempts must stay
// below River's own limit, which is 25 unless set.
var policy = retry.Policy{
	Attempts: 20,
	If:       retryhttp.Transient,
	Backoff:  retry.Exponential{Base: 500 * time.Millisecond, Max: 6 * time.Hour},
	Rules:    []retry.Rule{{If: retryhttp.Status(http.StatusInternalServerError), Attempts: 4}},
}

type webhook struct {
	URL string `json:"url"`
}

func (webhook) Kind() string { return "webhook" }

// deliver makes one attempt. The key lets the receiver ignore a repeat.
func (w webhook) deliver(ctx context.Context, key string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Idempotency-Key", key)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return retryhttp.CheckStatus(resp)
}

// worker leaves the counting and the waiting to River, and the deciding to policy.
type worker struct {
	river.WorkerDefaults[webhook]
	delays sync.Map // by job ID, from Work to NextRetry, which River does not show the error
}

func (w *worker) Work(ctx context.Context, job *river.Job[webhook]) error {
	err := job.Args.deliver(ctx, fmt.Sprint(job.ID))
	fmt.Printf("job %d, attempt %d: %v\n", job.ID, job.Attempt, err)
	if err == nil || errors.Is(ctx.Err(), context.Canceled) { // a shutdown is not the job's fault
		return err
	}
	delay, again := policy.Next(job.Attempt, err)
	if !again {
		return river.JobCancel(err)
	}
	w.delays.Store(job.ID, delay)
	return err
}

func (w *worker) NextRetry(job *river.Job[webhook]) time.Time {
	if delay, ok := w.delays.LoadAndDelete(job.ID); ok {
		return time.Now().Add(delay.(time.Duration))
	}
	return time.Time{} // after a panic or a crash, River chooses
}
