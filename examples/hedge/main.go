// Hedge calls a server, started here, that stalls on 1 request in 50. It prints
// the latencies and the load with and without a zero Hedge.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

const (
	callers, callsEach = 10, 200
	usual, stall       = 5 * time.Millisecond, 500 * time.Millisecond
)

func main() {
	for _, hedge := range []*retry.Hedge{nil, {}} {
		took, requests, _, err := measure(hedge, stall)
		if err != nil {
			log.Fatal(err)
		}
		at := func(permille int) time.Duration { return took[len(took)*permille/1000].Round(time.Millisecond) }
		fmt.Printf("hedged: %-5t  p50 %-5v  p99 %-5v  p99.9 %-5v  extra requests %.1f%%\n",
			hedge != nil, at(500), at(990), at(999), 100*float64(requests-len(took))/float64(len(took)))
	}
}

// measure returns how long each call took, in order of length, how many requests
// the server got, and how many of its stalls a caller sat out.
func measure(hedge *retry.Hedge, stall time.Duration) (took []time.Duration, requests, stalls int, err error) {
	var arrived, satOut atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		takes := usual
		if arrived.Add(1)%50 == 0 {
			takes = stall
		}
		select {
		case <-time.After(takes):
			if takes == stall {
				satOut.Add(1)
			}
		case <-r.Context().Done():
		}
	}))
	defer server.Close()
	base := &http.Transport{MaxIdleConnsPerHost: 2 * callers}
	client := &http.Client{Transport: &retryhttp.Transport{Base: base, Hedge: hedge}}

	took = make([]time.Duration, callers*callsEach)
	errs := make([]error, len(took))
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			for i := caller; i < len(took); i += callers {
				start := time.Now()
				errs[i] = get(client, server.URL)
				took[i] = time.Since(start)
			}
		})
	}
	wg.Wait()
	slices.Sort(took)
	return took, int(arrived.Load()), int(satOut.Load()), errors.Join(errs...)
}

func get(client *http.Client, url string) error {
	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return errors.Join(err, retryhttp.CheckStatus(resp))
}
