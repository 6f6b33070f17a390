// Httpclient shows retryhttp against a flaky server that it starts itself.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	server := newFlakyServer()
	defer server.Close()
	client := &http.Client{Transport: &retryhttp.Transport{Policy: retry.Policy{OnRetry: printRetry}}}

	fmt.Println("GET, throttled with Retry-After: 1")
	send(ctx, client, http.MethodGet, server.URL+"/quota", "")

	fmt.Println("POST without a key")
	send(ctx, client, http.MethodPost, server.URL+"/orders", "")

	fmt.Println("POST with a key")
	send(ctx, client, http.MethodPost, server.URL+"/orders", "order-42")

	fmt.Println("GET whose body is cut")
	r, err := getJSON[report](ctx, retry.Policy{Attempts: 4, OnRetry: printRetry}, server.URL+"/report")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("  %#v\n", r)
}

func printRetry(_ context.Context, e retry.Event) {
	fmt.Printf("  attempt %d: %v; retrying in about %v\n", e.Attempt, e.Err, e.Delay.Round(time.Second))
}

func send(ctx context.Context, client *http.Client, method, url, key string) {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		log.Fatal(err)
	}
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	resp, err := client.Do(req)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(" ", resp.Status)
}

type report struct {
	Orders int `json:"orders"`
}

// getJSON retries the request and the reading of its body as one. Its client
// does not retry, or the two loops would multiply.
func getJSON[T any](ctx context.Context, p retry.Policy, url string) (T, error) {
	p.If, p.MaxRetryAfter = retryhttp.Transient, time.Minute
	return retry.DoValue(ctx, p, func(ctx context.Context) (v T, err error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return v, err
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return v, err
		}
		defer resp.Body.Close()
		if err := retryhttp.CheckStatus(resp); err != nil {
			return v, err
		}
		err = json.NewDecoder(resp.Body).Decode(&v)
		return v, err
	})
}
