package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func ExampleTransport() {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()

	client := &http.Client{Transport: &retryhttp.Transport{}}

	resp, err := client.Get(server.URL)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "after", requests.Load(), "requests")
	// Output: 200 OK after 3 requests
}

func ExampleCheckStatus() {
	fmt.Println(retryhttp.CheckStatus(&http.Response{StatusCode: http.StatusNotModified}))
	fmt.Println(retryhttp.CheckStatus(&http.Response{StatusCode: http.StatusNotFound}))
	// Output:
	// <nil>
	// HTTP 404 Not Found
}

func ExampleRetryAfter() {
	fmt.Println(retryhttp.RetryAfter(http.Header{"Retry-After": {"120"}}))
	// Output: 2m0s
}

func ExampleStatus() {
	worthIt := retry.Any(retryhttp.Transient, retryhttp.Status(http.StatusConflict))
	fmt.Println(worthIt(&retryhttp.StatusError{StatusCode: 409}), worthIt(&retryhttp.StatusError{StatusCode: 404}))
	// Output: true false
}

func ExampleTransient() {
	fmt.Println(retryhttp.Transient(io.EOF), retryhttp.Transient(&retryhttp.StatusError{StatusCode: 501}))
	// Output: true false
}

func ExampleMiddleware() {
	handler := retryhttp.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		down := func(context.Context) error { return errors.New("the database is down") }
		if err := retry.Run(r.Context(), retry.Policy{Attempts: 2}, down); err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	fmt.Println(w.Code, w.Header())
	// Output: 503 map[Retries-Exhausted:[true]]
}
