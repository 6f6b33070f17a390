package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
)

// newFlakyServer knows one user. It drops the first request for her, answers
// the second with 503, and then sends JSON.
func newFlakyServer() *httptest.Server {
	var requests atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("GET /users/1", func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			fmt.Fprint(w, `{"id": 1, "name": "Ada"}`)
		}
	})
	return httptest.NewServer(mux)
}
