//go:build simulate

package simulate

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/retry"
)

const layers = 5 // of a chain that retry: the client and four services

// An experiment counts what comes of a scenario's requests.
type experiment struct {
	*testing.T
	link link
	setup
	few bool // the load is so great that a few requests must do

	requests, successes, atBottom atomic.Int64
}

// bottom returns work, counted as load.
func (t *experiment) bottom(work endpoint) endpoint {
	return func(ctx context.Context) error {
		t.atBottom.Add(1)
		return work(ctx)
	}
}

func (t *experiment) host(work endpoint) endpoint { return t.link(t.T, t.setup, t.bottom(work)) }

// chain returns the call of the top layer. With badReplica, the middle layer has
// three replicas, and one cannot reach what is below it.
func (t *experiment) chain(work endpoint, badReplica bool) endpoint {
	replicas := []endpoint{t.bottom(work)}
	for layer := layers - 1; layer > 0; layer-- {
		below := replicas
		replicas = []endpoint{t.link(t.T, t.setup, below...)}
		if badReplica && layer == layers/2 {
			replicas = append(replicas, t.link(t.T, t.setup, below...), t.link(t.T, t.setup, isDown))
		}
	}
	return t.link(t.T, t.setup, replicas...)
}

// send makes count requests, a gap apart, and waits until all have ended.
func (t *experiment) send(call endpoint, count int, gap time.Duration) {
	var wg sync.WaitGroup
	for range count {
		wg.Go(func() {
			t.requests.Add(1)
			if call(context.WithValue(t.Context(), callKey{}, new(atomic.Int64))) == nil {
				t.successes.Add(1)
			}
		})
		time.Sleep(gap)
	}
	wg.Wait()
}

func (t *experiment) offer(call endpoint, perSecond int, lasting time.Duration) {
	gap := time.Second / time.Duration(perSecond)
	t.send(call, int(lasting/gap), gap)
}

func (t *experiment) offerToChain(call endpoint) {
	if t.few {
		t.offer(call, 100, time.Second/5)
		return
	}
	t.offer(call, 100, 30*time.Second)
}

func isUp(context.Context) error   { return nil }
func isDown(context.Context) error { return errDown }

func hangs(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-time.After(2 * time.Second): // longer than any caller waits
	}
	return errDown
}

// during returns an endpoint that does work from one time to another, and is up otherwise.
func during(from, to time.Duration, work endpoint) endpoint {
	start := time.Now()
	return func(ctx context.Context) error {
		if now := time.Since(start); now >= from && now < to {
			return work(ctx)
		}
		return nil
	}
}

func failsOneIn(n int) endpoint {
	luck := newDice()
	return func(context.Context) error {
		if luck.roll(n) == 0 {
			return errDown
		}
		return nil
	}
}

func failsFirstAttempts(ctx context.Context) error {
	if ctx.Value(callKey{}).(*atomic.Int64).Add(1) == 1 {
		return errDown
	}
	return nil
}

// A scenario has the most load, in calls at the bottom for each request, and the
// least share of successes, in percent, that the defaults may give. Zero is no bound.
type scenario struct {
	name            string
	run             func(*experiment)
	load, successes float64
	setup
	compared   bool // it is run on gRPC and on other libraries too
	multiplies bool // under those libraries
}

var aSecondEach = retry.Policy{AttemptTimeout: time.Second}

func chainOver(work endpoint) func(*experiment) {
	return func(t *experiment) { t.offerToChain(t.chain(work, false)) }
}

var scenarios = []scenario{
	{name: "The bottom of a chain is down", run: chainOver(isDown), load: 1.02, compared: true, multiplies: true},
	{name: "The same, with no Middleware", run: chainOver(isDown), load: 1.04, setup: setup{noMiddleware: true}},
	{
		name: "It hangs, all timeouts are 1 s, and no server hears of a cancel", load: 1.04,
		run: chainOver(hangs), setup: setup{policy: aSecondEach, unheard: true},
	},
	{name: "20 processes each call a dead host once a second, for 2 minutes", load: 1.15, run: func(t *experiment) {
		var processes sync.WaitGroup
		for range 20 {
			call := t.host(isDown)
			processes.Go(func() { t.offer(call, 1, 2*time.Minute) })
		}
		processes.Wait()
	}},
	{name: "One request down a new chain whose bottom is down", load: 4, run: func(t *experiment) {
		t.send(t.chain(isDown, false), 1, 0)
	}},
	{name: "The first request of an outage, down a chain that has had failures and answers", load: 64, run: func(t *experiment) {
		for range 100 {
			sendDownAWarmChain(t)
		}
	}},
	{name: "One of three replicas of the middle layer cannot reach the bottom", successes: 99, compared: true, run: func(t *experiment) {
		t.offerToChain(t.chain(isUp, true))
	}},
	{name: "10% of attempts fail at the bottom of a chain", successes: 99.8, run: func(t *experiment) { chainOver(failsOneIn(10))(t) }},
	{name: "50% of attempts fail at a single host", successes: 92, run: func(t *experiment) {
		for range 10 {
			t.offerToChain(t.host(failsOneIn(2)))
		}
	}},
	{name: "Every first attempt fails and every retry works, 500 calls a second", successes: 99.5, run: func(t *experiment) {
		t.offer(t.host(failsFirstAttempts), 500, 30*time.Second)
	}},
	{name: "A 200 ms outage under 2,000 calls a second for 0.5 s", successes: 96.5, run: func(t *experiment) {
		for range 20 {
			t.offer(t.host(during(0, 200*time.Millisecond, isDown)), 2000, time.Second/2)
		}
	}},
	{name: "A 200 ms outage under 50 calls that start together", successes: 77, run: func(t *experiment) {
		for range 400 {
			t.send(t.host(during(0, 200*time.Millisecond, isDown)), 50, 0)
		}
	}},
	{
		name: "A 20 s outage under 50 calls a second, with MaxElapsed of a minute", load: 1.8, successes: 100,
		setup: setup{policy: retry.Policy{MaxElapsed: time.Minute}},
		run:   func(t *experiment) { t.offer(t.host(during(0, 20*time.Second, isDown)), 50, 30*time.Second) },
	},
	{
		name: "A queue at 80% load stalls for 10 s of 60, with AttemptTimeout of 1 s", load: 1.1, successes: 72,
		setup: setup{policy: aSecondEach}, compared: true,
		run: func(t *experiment) {
			queue := make(queueServer, 2000)
			t.Cleanup(queue.start())
			t.offer(t.host(queue.request), 800, time.Minute)
		},
	},
	{
		name: "Calls hang for 2 s of 4, with AttemptTimeout of 1 s", successes: 80, setup: setup{policy: aSecondEach},
		run: func(t *experiment) {
			for range 20 {
				t.offer(t.host(during(time.Second, 3*time.Second, hangs)), 100, 4*time.Second)
			}
		},
	},
}

// neighbourScenarios are those in which holding could cost a call that a retry would have saved.
var neighbourScenarios = []scenario{
	{name: "12 s of 503 with Retry-After: 5, under 20 calls a second", successes: 99, setup: setup{retryAfter: "5"}, run: func(t *experiment) {
		t.offer(t.host(during(0, 12*time.Second, isDown)), 20, 12*time.Second)
	}},
	{name: "One path always fails, 10 times a second; 10% of another's sends do", successes: 99, run: func(t *experiment) {
		call, broken := t.hostWithABrokenPath(failsOneIn(10))
		var polls sync.WaitGroup
		polls.Go(func() { (&experiment{T: t.T}).offer(broken, 10, 20*time.Minute) })
		t.offer(call, 1, 20*time.Minute)
		polls.Wait()
	}},
	{name: "Five calls to a broken path, and then one to a path that fails once", successes: 100, run: func(t *experiment) {
		for range 200 {
			call, broken := t.hostWithABrokenPath(failsFirstAttempts)
			for range 5 {
				_ = broken(t.Context())
			}
			t.send(call, 1, 0)
		}
	}},
}

// hostWithABrokenPath returns the calls of two paths of one host. Only the first counts as load.
func (t *experiment) hostWithABrokenPath(work endpoint) (call, broken endpoint) {
	call = t.link(t.T, t.setup, func(ctx context.Context) error {
		if ctx.Value(pathKey{}) == "/broken" {
			return errDown
		}
		return t.bottom(work)(ctx)
	})
	return call, func(ctx context.Context) error { return call(context.WithValue(ctx, pathKey{}, "/broken")) }
}

func TestAPlainLoopWithAHost(t *testing.T) {
	for _, s := range []scenario{
		{name: "A plain loop's server is down", load: 1.05, run: func(t *experiment) { t.offerToChain(t.host(isDown)) }},
		{name: "Half of a plain loop's attempts fail", successes: 98, run: func(t *experiment) { t.offerToChain(t.host(failsOneIn(2))) }},
	} {
		heading(s.name)
		s.check(t, "with a Host", plainLoop)
	}
}

// sendDownAWarmChain sends a request that fails and ten that succeed, and counts only
// the one after them, which finds the bottom down again.
func sendDownAWarmChain(t *experiment) {
	var bottom atomic.Pointer[endpoint]
	warmUp := &experiment{T: t.T, link: t.link}
	call := warmUp.chain(func(ctx context.Context) error { return (*bottom.Load())(ctx) }, false)
	bottom.Store(new(endpoint(isDown)))
	warmUp.send(call, 1, 0)
	bottom.Store(new(endpoint(isUp)))
	warmUp.send(call, 10, time.Second)
	bottom.Store(new(t.bottom(isDown)))
	t.send(call, 1, 0)
}

func TestOverload(t *testing.T) {
	for _, s := range slices.Concat(scenarios, neighbourScenarios) {
		heading(s.name)
		s.check(t, "retryhttp", transport)
		s.measure(t, "retryhttp with a Budget", budgetedTransport, false)
		if !s.compared {
			continue
		}
		s.check(t, "retrygrpc", interceptors)
		s.measure(t, "go-retryablehttp", retryableClient, s.multiplies)
		s.measure(t, "failsafe-go", failsafeClient, s.multiplies)
	}
}

func (s scenario) check(t *testing.T, name string, through link) {
	load, successes := s.measure(t, name, through, false)
	if (s.load > 0 && load > s.load) || successes < s.successes {
		t.Errorf("%s, on %s: load %.3f, and %.2f%% succeed; want %v and %v%%", s.name, name, load, successes, s.load, s.successes)
	}
}

func (s scenario) measure(t *testing.T, name string, through link, few bool) (load, successes float64) {
	synctest.Test(t, func(t *testing.T) {
		counts := &experiment{T: t, link: through, setup: s.setup, few: few}
		s.run(counts)
		time.Sleep(time.Hour) // for the work whose callers have gone
		requests := float64(counts.requests.Load())
		load = float64(counts.atBottom.Load()) / requests
		successes = 100 * float64(counts.successes.Load()) / requests
	})
	row(name, "load %.3f, %.2f%% succeed", load, successes)
	return load, successes
}
