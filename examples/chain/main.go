// Chain starts three services over a fourth that is down, and sends one request to
// the top. It prints the calls at each layer, with and without retryhttp.Middleware.
package main

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func main() {
	fmt.Println("without Middleware:", callsAtEachLayer(func(h http.Handler) http.Handler { return h }))
	fmt.Println("with Middleware:   ", callsAtEachLayer(retryhttp.Middleware))
}

var client = &http.Client{Transport: &retryhttp.Transport{Policy: retry.Policy{Backoff: retry.Exponential{Base: time.Millisecond}}}}

// calling returns a service that needs the one at url. It passes its request's context on.
func calling(url string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req, err := http.NewRequestWithContext(r.Context(), http.MethodGet, url, nil)
		if err != nil {
			log.Fatal(err)
		}
		resp, err := client.Do(req)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer resp.Body.Close()
		w.WriteHeader(resp.StatusCode)
	})
}

// callsAtEachLayer returns the counts from the top down.
func callsAtEachLayer(wrap func(http.Handler) http.Handler) (counts [4]int64) {
	var calls [len(counts)]atomic.Int64
	var service http.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	var url string
	for layer := len(calls) - 1; layer >= 0; layer-- {
		handler := wrap(service)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			calls[layer].Add(1)
			handler.ServeHTTP(w, r)
		}))
		defer server.Close()
		url, service = server.URL, calling(server.URL)
	}

	resp, err := http.Get(url)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	for layer := range calls {
		counts[layer] = calls[layer].Load()
	}
	return counts
}
