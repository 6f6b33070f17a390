package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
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

func (s *shop) chargeWorker(provider string, policy retry.Policy) river.Worker[charge] {
	policy.If = retry.Any(retryhttp.Transient, retry.Is(retry.ErrAttemptTimeout))
	return retryriver.Worker(policy, func(ctx context.Context, key string, job *river.Job[charge]) error {
		if err := post(ctx, provider, key, job.Args); err != nil {
			return err
		}
		if err := s.setStatus(ctx, job.Args.Order, "paid"); err != nil {
			return fmt.Errorf("%w: charged, but not recorded: %w", retry.ErrOutcomeUnknown, err)
		}
		return nil
	}, retryriver.OnFailure(func(ctx context.Context, job *river.Job[charge], err error) error {
		if errors.Is(err, retry.ErrOutcomeUnknown) {
			return s.setStatus(ctx, job.Args.Order, "unknown")
		}
		return s.setStatus(ctx, job.Args.Order, "failed")
	}))
}

// setStatus leaves a paid order so. Its job may have been killed just after it had recorded that.
func (s *shop) setStatus(ctx context.Context, order, status string) error {
	_, err := s.db.ExecContext(ctx, "UPDATE shop_orders SET status = $1 WHERE id = $2 AND status <> 'paid'", status, order)
	return err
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
