package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/retrykit/retrykit/retry/retryhttp"
)

type alwaysOK struct{}

func (alwaysOK) RoundTrip(req *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: req}, nil
}

func httpContests(ctx context.Context) []contest {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }))
	context.AfterFunc(ctx, server.Close)

	fake, ownDo := httpContest(ctx, alwaysOK{}, "http://fake.invalid")
	fake.title, fake.bar = "HTTP: a GET on a fake Base", 1
	loopback, _ := httpContest(ctx, server.Client().Transport, server.URL)
	loopback.title, loopback.ofFloor, loopback.bar = "HTTP: a GET on loopback", true, 1.05
	bothCores := loopback
	bothCores.title += ", from all cores"
	bothCores.parallel = true
	return []contest{
		fake,
		{title: "HTTP: a fake Base, with go-retryablehttp's own Do", ours: fake.ours, peers: []entry{ownDo}, floor: fake.floor},
		loopback,
		bothCores,
		bufferContest(ctx),
		middlewareContest(ctx),
	}
}

// getting starts a server, and returns a call that gets its page through a transport.
func getting(ctx context.Context, h http.Handler) func(wrap func(http.RoundTripper) http.RoundTripper) func() {
	server := httptest.NewServer(h)
	context.AfterFunc(ctx, server.Close)
	req := must(http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil))
	return func(wrap func(http.RoundTripper) http.RoundTripper) func() {
		client := &http.Client{Transport: wrap(server.Client().Transport)}
		return func() { finish(must(client.Do(req))) }
	}
}

func bare(base http.RoundTripper) http.RoundTripper { return base }

func bufferContest(ctx context.Context) contest {
	page := make([]byte, 1<<10)
	through := getting(ctx, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(page) }))
	return contest{
		title: "HTTP: a GET of 1 KiB on loopback, with Buffer", floor: entry{"bare client", through(bare)}, ofFloor: true, bar: 1.1,
		ours: through(func(base http.RoundTripper) http.RoundTripper {
			return &retryhttp.Transport{Base: base, Buffer: 1 << 20}
		}),
	}
}

// Both entries use one server and one connection, so that only the handler differs.
func middlewareContest(ctx context.Context) contest {
	plain := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	handlers := [...]http.Handler{plain, retryhttp.Middleware(plain)}
	var chosen atomic.Int32
	get := getting(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handlers[chosen.Load()].ServeHTTP(w, r) }))(bare)
	return contest{
		title: "HTTP: a request on loopback, behind Middleware", ofFloor: true, bar: 1.02,
		ours:  func() { chosen.Store(1); get() },
		floor: entry{"bare server", func() { chosen.Store(0); get() }},
	}
}

// httpContest puts each library under an http.Client. go-retryablehttp also has a
// client type of its own, which is faster.
func httpContest(ctx context.Context, base http.RoundTripper, url string) (c contest, ownDo entry) {
	req := must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil))
	through := func(rt http.RoundTripper) func() {
		client := &http.Client{Transport: rt}
		return func() { finish(must(client.Do(req))) }
	}
	retryable := retryablehttp.NewClient()
	retryable.HTTPClient, retryable.Logger = &http.Client{Transport: base}, nil

	c = contest{
		ours: through(&retryhttp.Transport{Base: base}),
		peers: []entry{
			{"hashicorp/go-retryablehttp", through(&retryablehttp.RoundTripper{Client: retryable})},
			{"failsafe-go", through(failsafehttp.NewRoundTripper(base, failsafehttp.NewRetryPolicyBuilder().Build()))},
		},
		floor: entry{"bare client", through(base)},
	}
	return c, entry{"hashicorp/go-retryablehttp", func() { finish(must(retryable.Do(must(retryablehttp.FromRequest(req))))) }}
}

func finish(resp *http.Response) {
	must(io.Copy(io.Discard, resp.Body))
	check(resp.Body.Close())
	if resp.StatusCode != http.StatusOK {
		panic(resp.Status)
	}
}
