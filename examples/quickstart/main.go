// Quickstart gets a typed value from a flaky HTTP server that it starts itself.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"

	"github.com/retrykit/retrykit/retry"
)

type user struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
}

type statusError struct{ code int }

func (e *statusError) Error() string { return fmt.Sprint(e.code, " ", http.StatusText(e.code)) }
func (e *statusError) Code() int     { return e.code }

func main() {
	ctx := context.Background()
	server := newFlakyServer()
	defer server.Close()

	policy := retry.Policy{
		Attempts: 5,
		If: retry.Any(
			retry.Transient,  // refused, reset, timed out
			retry.Is(io.EOF), // closed before the answer
			retry.CodeRange((*statusError).Code, 500, 599),
		),
		OnRetry: printAttempt,
		OnDone:  printAttempt,
	}

	fmt.Println("GET /users/1")
	u, err := retry.DoValue(ctx, policy, func(ctx context.Context) (user, error) {
		return getUser(ctx, server.URL+"/users/1")
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("got %#v\n", u)

	fmt.Println("GET /users/2")
	_, err = retry.DoValue(ctx, policy, func(ctx context.Context) (user, error) {
		return getUser(ctx, server.URL+"/users/2")
	})
	fmt.Println("not retried:", err)
}

func getUser(ctx context.Context, url string) (u user, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return u, err
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return u, fmt.Errorf("no answer: %w", err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return u, &statusError{resp.StatusCode}
	}
	err = json.NewDecoder(resp.Body).Decode(&u)
	return u, err
}

func printAttempt(_ context.Context, e retry.Event) {
	if e.Err == nil {
		fmt.Printf("  attempt %d: ok\n", e.Attempt)
		return
	}
	fmt.Printf("  attempt %d: %v\n", e.Attempt, e.Err)
}
