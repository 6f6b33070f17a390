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
	client := &http.Client{Transport: &retryhttp.Transport{Buffer: 1 << 20, Policy: retry.Policy{OnRetry: printRetry}}}

	fmt.Println("GET, throttled with Retry-After: 1")
	send(ctx, client, http.MethodGet, server.URL+"/quota", "")

	fmt.Println("POST without a key")
	send(ctx, client, http.MethodPost, server.URL+"/orders", "")

	fmt.Println("POST with a key")
	send(ctx, client, http.MethodPost, server.URL+"/orders", "order-42")

	fmt.Println("GET whose body is cut")
	resp := do(ctx, client, http.MethodGet, server.URL+"/report", "")
	defer resp.Body.Close()
	var r report
	if err := json.NewDecoder(resp.Body).Decode(&r); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("  %#v\n", r)
}

func printRetry(_ context.Context, e retry.Event) {
	fmt.Printf("  attempt %d: %v; retrying in about %v\n", e.Attempt, e.Err, e.Delay.Round(time.Second))
}

func send(ctx context.Context, client *http.Client, method, url, key string) {
	resp := do(ctx, client, method, url, key)
	defer resp.Body.Close()
	fmt.Println(" ", resp.Status)
}

func do(ctx context.Context, client *http.Client, method, url, key string) *http.Response {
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
	return resp
}

type report struct {
	Orders int `json:"orders"`
}
