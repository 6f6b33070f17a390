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
	Attempts:      20,
	MaxRetryAfter: 6 * time.Hour,
	If:            retryhttp.Transient,
	Backoff:       retry.Exponential{Base: 500 * time.Millisecond, Max: 6 * time.Hour},
	Rules:         []retry.Rule{{If: retryhttp.Status(http.StatusInternalServerError), Attempts: 4}},
}

type webhook struct {
	URL string `json:"url"`
}

func (webhook) Kind() string { return "webhook" }

// client follows only the redirects that send the POST again. After the others,
// net/http would send a GET, whose 200 would look like a delivery.
var client = &http.Client{CheckRedirect: func(req *http.Request, via []*http.Request) error {
	if req.Method != http.MethodPost || len(via) >= 10 {
		return http.ErrUseLastResponse
	}
	return nil
}}

// deliver makes one attempt. The key lets the receiver ignore a repeat.
func (w webhook) deliver(ctx context.Context, key string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Idempotency-Key", key)
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return &retryhttp.StatusError{StatusCode: resp.StatusCode, Header: resp.Header}
	}
	return nil
}

// worker leaves the counting and the waiting to River, and the deciding to policy.
type worker struct {
	river.WorkerDefaults[webhook]
	delays sync.Map // by job ID, from Work to NextRetry, which River does not show the error
}

func (w *worker) Work(ctx context.Context, job *river.Job[webhook]) error {
	err := job.Args.deliver(ctx, fmt.Sprint(job.ID))
	fmt.Printf("job %d, attempt %d: %v\n", job.ID, job.Attempt, err)
	if err == nil {
		return nil
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return river.JobSnooze(0) // a shutdown is not the job's fault, and a snooze costs no attempt
	}
	if !policy.If(err) {
		return river.JobCancel(err)
	}
	delay, again := policy.Next(job.Attempt, err)
	if !again {
		job.MaxAttempts = job.Attempt // River then discards the job, as at its own limit
		return err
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
