//go:build simulate

package simulate

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

const layers = 5 // that retry: the client, numbered 0, and four services

type guard struct {
	name            string
	budgets, signal bool
}

var guards = []guard{{"no guard", false, false}, {"budgets", true, false}, {"the signal", false, true}, {"both", true, true}}

// A fault is what is wrong with a chain.
type fault struct {
	bottom      func(context.Context) int     // gives its status
	failsIn     int                           // one attempt in this many is lost on its way, at every layer; 0 is none
	timeout     func(layer int) time.Duration // may be nil
	unheard     bool                          // a server does not hear that its caller has gone
	lameReplica bool                          // one of the middle layer's three cannot reach what is below
}

// A chain is real transports and middleware, with function calls for a network.
type chain struct {
	guard
	fault
	atBottom atomic.Int64
}

// diceKey finds a request's own dice, so that its luck does not depend on the scheduler.
type diceKey struct{}

func diceOf(ctx context.Context) *rand.Rand { return ctx.Value(diceKey{}).(*rand.Rand) }

type network func(*http.Request) (*http.Response, error)

func (n network) RoundTrip(r *http.Request) (*http.Response, error) { return n(r) }

// A response is what a handler has written.
type response http.Response

func (r *response) WriteHeader(status int) { r.StatusCode = status }

type responseWriter struct{ *response }

func (w responseWriter) Header() http.Header       { return w.response.Header }
func (responseWriter) Write(p []byte) (int, error) { return len(p), nil }

// to returns the network to some replicas. Only the end of a context crosses it.
func (c *chain) to(replicas ...http.Handler) network {
	return func(r *http.Request) (*http.Response, error) {
		dice := diceOf(r.Context())
		time.Sleep(time.Millisecond)
		if c.failsIn > 0 && dice.IntN(c.failsIn) == 0 {
			return nil, syscall.ECONNRESET
		}
		replica := replicas[0]
		if len(replicas) > 1 {
			replica = replicas[dice.IntN(len(replicas))]
		}
		ctx, cancel := context.WithCancel(context.WithValue(context.Background(), diceKey{}, dice))
		answered := make(chan *response, 1)
		go func() {
			defer cancel()
			resp := &response{Header: http.Header{}}
			replica.ServeHTTP(responseWriter{resp}, r.WithContext(ctx))
			answered <- resp
		}()
		select {
		case resp := <-answered:
			return (*http.Response)(resp), nil
		case <-r.Context().Done():
			if !c.unheard {
				cancel()
			}
			return nil, r.Context().Err()
		}
	}
}

// client returns one process's call to what is below it, which gives a status.
func (c *chain) client(layer int, below network) func(context.Context) int {
	transport := &retryhttp.Transport{Base: below}
	if c.budgets {
		transport.Policy.Budget = new(retry.Budget)
	}
	if c.timeout != nil {
		transport.Policy.AttemptTimeout = c.timeout(layer)
	}
	return func(ctx context.Context) int {
		resp, err := transport.RoundTrip(new(http.Request).WithContext(ctx))
		if err != nil {
			return http.StatusBadGateway
		}
		return resp.StatusCode
	}
}

func (c *chain) service(work func(context.Context) int) (h http.Handler) {
	h = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(work(r.Context())) })
	if c.signal {
		h = retryhttp.Middleware(h)
	}
	return h
}

// measure returns the calls at the bottom for one at the top, and the share that succeed.
func (c *chain) measure(t *testing.T, requests int) (calls, successes float64) {
	below := c.to(c.service(func(ctx context.Context) int { c.atBottom.Add(1); return c.bottom(ctx) }))
	for layer := layers - 1; layer > 0; layer-- {
		replicas := []http.Handler{c.service(c.client(layer, below))}
		if c.lameReplica && layer == layers/2 {
			refused := func(*http.Request) (*http.Response, error) { return nil, syscall.ECONNREFUSED }
			replicas = append(replicas, c.service(c.client(layer, below)), c.service(c.client(layer, refused)))
		}
		below = c.to(replicas...)
	}
	top := c.client(0, below)
	var seeds atomic.Uint64
	r := offerCalls(t.Context(), callsPerSecond, requests, under(retry.Policy{Attempts: 1}), func(ctx context.Context) error {
		if top(context.WithValue(ctx, diceKey{}, rand.New(rand.NewPCG(seeds.Add(1), 0)))) != http.StatusOK {
			return errDown
		}
		return nil
	})
	time.Sleep(time.Hour) // for the work whose callers have gone
	return float64(c.atBottom.Load()) / float64(requests), float64(r.successes.total) / float64(requests)
}

func answers(status int) func(context.Context) int {
	return func(context.Context) int { return status }
}

func hangs(ctx context.Context) int {
	select {
	case <-ctx.Done():
	case <-time.After(2 * time.Second): // longer than any caller waits
	}
	return http.StatusServiceUnavailable
}

func TestAChainOfServices(t *testing.T) {
	equal := func(int) time.Duration { return time.Second }
	roomy := func(layer int) time.Duration { return time.Duration([]int{625, 125, 25, 5, 1}[layer]) * time.Second }
	type bounds struct{ calls, successes [2]float64 }
	for _, tc := range []struct {
		name string
		fault
		want       map[string]bounds // by guard
		multiplies []string          // these guards, under which calls are independent, get 100 requests
	}{
		{"the bottom is down", fault{bottom: answers(503)}, map[string]bounds{
			"no guard": {calls: [2]float64{1024, 1024}}, "the signal": {calls: [2]float64{4, 4}}, "both": {calls: [2]float64{1, 1.01}},
		}, []string{"no guard"}},
		{"5% of attempts fail, at every layer", fault{bottom: answers(200), failsIn: 20}, map[string]bounds{
			"the signal": {[2]float64{0.9999, 1}, [2]float64{0.9999, 1}},
		}, nil},
		{"the bottom hangs; each timeout is 5 times the one below", fault{bottom: hangs, timeout: roomy}, map[string]bounds{
			"the signal": {calls: [2]float64{4, 4}},
		}, []string{"no guard"}},
		{"the bottom hangs; equal timeouts", fault{bottom: hangs, timeout: equal}, nil, nil},
		{"the same, and servers do not hear of a cancel", fault{bottom: hangs, timeout: equal, unheard: true}, map[string]bounds{
			"the signal": {calls: [2]float64{1024, 1024}},
		}, []string{"no guard", "the signal"}},
		{"one of three replicas of the middle layer is cut off", fault{bottom: answers(200), lameReplica: true}, map[string]bounds{
			"the signal": {[2]float64{0.65, 0.68}, [2]float64{0.65, 0.68}},
		}, nil},
	} {
		heading("Five layers of 4 attempts: " + tc.name)
		for _, g := range guards {
			synctest.Test(t, func(t *testing.T) {
				requests := callsPerSecond * seconds
				if slices.Contains(tc.multiplies, g.name) {
					requests = 100
				}
				calls, successes := (&chain{guard: g, fault: tc.fault}).measure(t, requests)
				got := fmt.Sprintf("%.3f calls at the bottom for one at the top, %.3f%% succeed", calls, 100*successes)
				row(g.name, "%s", got)
				if want, ok := tc.want[g.name]; ok && (calls < want.calls[0] || calls > want.calls[1] || successes < want.successes[0] || successes > want.successes[1]) {
					t.Errorf("%s, with %s: %s", tc.name, g.name, got)
				}
			})
		}
	}
}
