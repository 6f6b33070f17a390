package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func reportDownloads(context.Context) {
	const size, rounds = 1 << 30, 64
	var limit, served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file := io.NewSectionReader(zeros{}, 0, size)
		w.Header().Set("ETag", `"zeros"`)
		w.Header().Set("Content-Type", "application/octet-stream")
		left := &io.LimitedReader{R: file, N: limit.Load()}
		http.ServeContent(w, r, "", time.Time{}, struct {
			io.Reader
			io.Seeker
		}{left, file})
		served.Add(limit.Load() - left.N)
	}))
	defer server.Close()
	cuts := 0
	resuming := &retryhttp.Transport{Base: server.Client().Transport, Resume: true, Policy: retry.Policy{
		Backoff: retry.Constant(0), OnRetry: func(context.Context, retry.Event) { cuts++ },
	}}
	download := func(rt http.RoundTripper) (seconds float64, allocated uint64) {
		before, start := memory().TotalAlloc, time.Now()
		resp := must((&http.Client{Transport: rt}).Get(server.URL))
		defer resp.Body.Close()
		expect(must(io.CopyBuffer(struct{ io.Writer }{io.Discard}, resp.Body, make([]byte, 32<<10))) == size)
		return time.Since(start).Seconds(), memory().TotalAlloc - before
	}

	limit.Store(size)
	var times [2][]float64
	var allocated [2]uint64
	for range rounds {
		for _, i := range rand.Perm(2) {
			var seconds float64
			seconds, allocated[i] = download([]http.RoundTripper{resuming, resuming.Base}[i])
			times[i] = append(times[i], seconds)
		}
	}
	for i, name := range []string{"retrykit", "bare client"} {
		fmt.Printf("  %-28s %10.3f s %6d KiB allocated\n", name, midmean(times[i]), allocated[i]>>10)
	}
	printRatio(midmean(times[0])/midmean(times[1]), "bare client", 1.05)

	limit.Store(size/101 + 1)
	served.Store(0)
	seconds, bytes := download(resuming)
	server.Close() // waits for the last handler
	fmt.Printf("  with %d cuts %24.3f s %6d KiB allocated, %d bytes sent twice\n", cuts, seconds, bytes>>10, served.Load()-size)
}

func reportBreaks(ctx context.Context) {
	const breaks = 1_000_000
	var early float64
	p := retry.Policy{Backoff: retry.Constant(0), AttemptTimeout: time.Hour}
	for n, err := range retry.Stream(ctx, p, 0, func(_ context.Context, at int, feed *retry.Feed[int, int]) error {
		feed.Send(at+1, at+1)
		return errFlaky
	}) {
		if must(n, err) == 1000 {
			early = inUse()
		} else if n == breaks {
			fmt.Printf("  memory in use grew by %.0f bytes after the first 1,000\n", inUse()-early)
			return
		}
	}
}
