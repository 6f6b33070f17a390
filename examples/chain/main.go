// Chain shows what layers of services that all retry do on two bad days. The only
// setting is a shorter wait.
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
	fmt.Println("the bottom is down; calls at each layer:", callsAtEachLayer())
	fmt.Println("one replica of three is cut off; requests that succeed, of 30:", successesWithABadReplica(30))
}

// calling returns a service that needs the one at url. It passes its request's context on.
func calling(url string) http.Handler {
	policy := retry.Policy{Backoff: retry.Exponential{Base: time.Millisecond}}
	client := &http.Client{Transport: &retryhttp.Transport{Policy: policy}}
	return retryhttp.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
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
	}))
}

func answering(status int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
}

func get(url string) (status int) {
	resp, err := http.Get(url)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

// callsAtEachLayer sends one request, and returns the counts from the top down.
func callsAtEachLayer() (counts [4]int64) {
	var calls [len(counts)]atomic.Int64
	var url string
	service := answering(http.StatusServiceUnavailable)
	for layer := len(calls) - 1; layer >= 0; layer-- {
		handler := service
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			calls[layer].Add(1)
			handler.ServeHTTP(w, r)
		}))
		defer server.Close()
		url = server.URL
		service = calling(url)
	}
	get(url)
	for layer := range calls {
		counts[layer] = calls[layer].Load()
	}
	return counts
}

// successesWithABadReplica sends requests through a load balancer. The bad replica's
// first failure is final, since nothing yet shows that others would do better.
func successesWithABadReplica(requests int) (successes int) {
	up := httptest.NewServer(answering(http.StatusOK))
	defer up.Close()
	down := httptest.NewServer(answering(http.StatusServiceUnavailable))
	defer down.Close()

	replicas := []http.Handler{calling(up.URL), calling(up.URL), calling(down.URL)}
	var turn atomic.Int64
	balancer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		replicas[(turn.Add(1)-1)%3].ServeHTTP(w, r)
	}))
	defer balancer.Close()
	top := httptest.NewServer(calling(balancer.URL))
	defer top.Close()

	for range requests {
		if get(top.URL) == http.StatusOK {
			successes++
		}
	}
	return successes
}
