package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
)

// newFlakyServer fails the first request for each path and idempotency key.
func newFlakyServer() *httptest.Server {
	var seen sync.Map
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const body = `{"orders": 1}`
		_, again := seen.LoadOrStore(r.URL.Path+r.Header.Get("Idempotency-Key"), true)
		switch {
		case again:
			fmt.Fprint(w, body)
		case r.URL.Path == "/quota":
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		case r.URL.Path == "/orders":
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			w.Header().Set("Content-Length", fmt.Sprint(len(body)))
			fmt.Fprint(w, body[:5])
		}
	}))
}
