package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/riverqueue/river"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retryriver"
)

type charge struct {
	Order string `json:"order"`
	Cents int    `json:"cents"`
}

func (charge) Kind() string { return "charge" }

func chargeWorker(provider string) river.Worker[charge] {
	policy := retry.Policy{If: retry.Any(retryhttp.Transient, retry.Is(retry.ErrAttemptTimeout))}
	return retryriver.Worker(policy, func(ctx context.Context, key string, job *river.Job[charge]) error {
		return post(ctx, provider, key, job.Args)
	})
}

// client follows no redirect, after which a GET's 200 would look like a charge.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// post sends a value as JSON, once.
func post[T any](ctx context.Context, url, key string, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", key)
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 == 3 {
		return fmt.Errorf("redirected with %s", resp.Status)
	}
	return retryhttp.CheckStatus(resp)
}
