//go:build simulate

package simulate

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"

	"github.com/retrykit/retrykit/retry"
)

// A hedger makes one call, with whatever copies it sees fit.
type hedger = retrier

const unhedged, ours, theirs = "no hedging", "retrykit, zero Hedge", "failsafe-go"

var hedgers = []string{unhedged, ours, theirs}

func newHedger(name string) hedger {
	switch name {
	case ours:
		h := new(retry.Hedge)
		return func(ctx context.Context, run func(context.Context) error) error {
			_, err := retry.Hedged(ctx, retry.Policy{Attempts: 1}, h, func(ctx context.Context, _ int) (struct{}, error) { return struct{}{}, run(ctx) })
			return err
		}
	case theirs: // aimed at the same 3.5% of calls, with a budget of the same 5%
		policy := hedgepolicy.NewBuilderWithDelayQuantile[struct{}](0.965, 1000, 20).
			WithBudget(budget.NewBuilder().WithMaxRate(0.05).Build()).
			CancelIf(func(_ struct{}, err error) bool { return err == nil }).Build()
		return func(ctx context.Context, run func(context.Context) error) error {
			return failsafe.With(policy).WithContext(ctx).RunWithExecution(func(e failsafe.Execution[struct{}]) error { return run(e.Context()) })
		}
	}
	return func(ctx context.Context, run func(context.Context) error) error { return run(ctx) }
}

// A service gives the time and the result of a run. dice depends only on the
// call and the run, so that every hedger meets the same first runs.
type service func(call int, dice *rand.Rand) (time.Duration, error)

func logNormal(median time.Duration, sigma float64, dice *rand.Rand) time.Duration {
	return time.Duration(float64(median) * math.Exp(sigma*dice.NormFloat64()))
}

func stalling(median time.Duration) service {
	return func(_ int, dice *rand.Rand) (time.Duration, error) {
		if dice.IntN(100) == 0 {
			return 100 * median, nil
		}
		return logNormal(median, 0.25, dice), nil
	}
}

// A trial is what came of each of some calls.
type trial struct {
	took   []time.Duration
	runs   []atomic.Int64
	waited []atomic.Int64 // from the call's start to its copy's; 0 if it had none
}

func newTrial(calls int) *trial {
	return &trial{make([]time.Duration, calls), make([]atomic.Int64, calls), make([]atomic.Int64, calls)}
}

func (tr *trial) call(ctx context.Context, i int, h hedger, s service) {
	start := time.Now()
	_ = h(ctx, func(ctx context.Context) error {
		n := tr.runs[i].Add(1)
		tr.waited[i].Store(int64(time.Since(start)))
		takes, err := s(i, rand.New(rand.NewPCG(uint64(i), uint64(n)<<32)))
		select {
		case <-time.After(takes):
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	tr.took[i] = time.Since(start)
}

// try makes calls from 10 callers, each one after another.
func try(t *testing.T, name string, calls int, s service) *trial {
	tr := newTrial(calls)
	synctest.Test(t, func(t *testing.T) {
		var next atomic.Int64
		var wg sync.WaitGroup
		h := newHedger(name)
		for range 10 {
			wg.Go(func() {
				for i := int(next.Add(1)) - 1; i < calls; i = int(next.Add(1)) - 1 {
					tr.call(t.Context(), i, h, s)
				}
			})
		}
		wg.Wait()
	})
	return tr
}

func (tr *trial) runsPerCall(from, to int) (mean float64) {
	for i := from; i < to; i++ {
		mean += float64(tr.runs[i].Load())
	}
	return mean / float64(to-from)
}

func (tr *trial) load() float64 { return tr.runsPerCall(0, len(tr.runs)) }

type latencies []time.Duration // sorted

func sorted(took []time.Duration) latencies { return slices.Sorted(slices.Values(took)) }

func (l latencies) at(quantile float64) time.Duration { return l[int(quantile*float64(len(l)))] }

func (l latencies) String() string {
	ms := func(q float64) float64 { return float64(l.at(q)) / float64(time.Millisecond) }
	return fmt.Sprintf("p50 %9.2f  p99 %9.2f  p99.9 %9.2f ms", ms(0.5), ms(0.99), ms(0.999))
}

func TestHedgingCutsATailOfStalls(t *testing.T) {
	for _, median := range []time.Duration{time.Millisecond, 30 * time.Millisecond, time.Second} {
		heading(fmt.Sprint("1% of runs take 100 times the median of ", median))
		var tails []tail
		for _, name := range hedgers {
			tr := try(t, name, 100_000, stalling(median))
			took := sorted(tr.took)
			row(name, "%v  %.3f runs a call", took, tr.load())
			tails = append(tails, tail{name, took})
			if name == ours && (took.at(0.999) > 5*median || tr.load() > 1.05) {
				t.Errorf("median %v: %v, %v runs a call", median, took, tr.load())
			}
		}
		if median == 30*time.Millisecond {
			drawTails(t, "tail.png", "1% of runs take 100 times the median of 30 ms", tails)
		}
	}
}

func TestHedgingHarmsNoPercentileWithoutStalls(t *testing.T) {
	heading("Log-normal latency with a median of 30 ms and a sigma of 0.5")
	var plain latencies
	for _, name := range hedgers {
		tr := try(t, name, 100_000, func(_ int, dice *rand.Rand) (time.Duration, error) {
			return logNormal(30*time.Millisecond, 0.5, dice), nil
		})
		took := sorted(tr.took)
		row(name, "%v  %.3f runs a call", took, tr.load())
		if name == unhedged {
			plain = took
		}
		for i := range took {
			if name == ours && (took[i] > plain[i] || tr.load() > 1.05) {
				t.Fatalf("call %d by rank took %v, and %v unhedged; %v runs a call", i, took[i], plain[i], tr.load())
			}
		}
	}
}

func TestHedgingFollowsASlowdown(t *testing.T) {
	heading("The service is 10 times slower for the middle 10,000 of 30,000 calls")
	const phase, window, median = 10_000, 1000, 30 * time.Millisecond
	for _, name := range hedgers {
		tr := try(t, name, 3*phase, func(call int, dice *rand.Rand) (time.Duration, error) {
			return stalling([]time.Duration{median, 10 * median, median}[call/phase])(call, dice)
		})
		var worst float64
		for from := 0; from+window <= 3*phase; from += 10 {
			worst = max(worst, tr.runsPerCall(from, from+window))
		}
		// A change is learnt at the first copy that waits 1 to 3 of the new medians.
		learnt := func(from int, median time.Duration) string {
			for i := from; i < from+phase; i++ {
				if waited := time.Duration(tr.waited[i].Load()); median <= waited && waited <= 3*median {
					return fmt.Sprint(i - from)
				}
			}
			return "no"
		}
		row(name, "%v  at most %.3f runs a call in any 1,000; learns in %s calls, and the recovery in %s",
			sorted(tr.took), worst, learnt(phase, 10*median), learnt(2*phase, median))
		if name == ours && worst > 1.06 {
			t.Errorf("%v runs a call", worst)
		}
	}
}

func TestAnOutageEarnsNoCopies(t *testing.T) {
	heading("After 1,000 good calls, every run of 10,000 calls fails after a second")
	const good, calls = 1000, 11_000
	for _, name := range hedgers {
		tr := try(t, name, calls, func(call int, dice *rand.Rand) (time.Duration, error) {
			if call < good {
				return logNormal(30*time.Millisecond, 0.25, dice), nil
			}
			return time.Second, errDown
		})
		copies := math.Round((tr.runsPerCall(good, calls) - 1) * (calls - good))
		row(name, "%v  %.0f copies", sorted(tr.took[good:]), copies)
		if name == ours && copies > 10 {
			t.Errorf("%v copies", copies)
		}
	}
}

// A pool of 10 workers serves in order, whether or not anyone still waits.
type pool struct {
	mu   sync.Mutex
	free [10]time.Time
}

func (p *pool) serve(_ int, dice *rand.Rand) (time.Duration, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	slices.SortFunc(p.free[:], time.Time.Compare)
	wait := max(time.Until(p.free[0]), 0) + time.Duration(dice.ExpFloat64()*float64(10*time.Millisecond))
	p.free[0] = time.Now().Add(wait)
	return wait, nil
}

func TestHedgingCostsABusyServerNoGoodput(t *testing.T) {
	heading("900 calls a second, at random, to 10 workers that take 10 ms each; a call is good within 1 s")
	const calls = 100_000
	goodput := map[string]int{}
	for _, name := range hedgers {
		tr := newTrial(calls)
		synctest.Test(t, func(t *testing.T) {
			var wg sync.WaitGroup
			h, server, arrivals := newHedger(name), new(pool), rand.New(rand.NewPCG(1, 1))
			for i := range calls {
				wg.Go(func() { tr.call(t.Context(), i, h, server.serve) })
				time.Sleep(time.Duration(arrivals.ExpFloat64() * float64(time.Second) / 900))
			}
			wg.Wait()
		})
		took := sorted(tr.took)
		goodput[name], _ = slices.BinarySearch(took, time.Second)
		row(name, "%v  %.3f runs a call, %d good", took, tr.load(), goodput[name])
	}
	if goodput[ours] < goodput[unhedged] {
		t.Errorf("good calls: %v", goodput)
	}
}

func TestHedgingAFanOut(t *testing.T) {
	heading("2,000 requests that each wait for 100 calls, with stalls at a median of 18 ms")
	const requests, fan = 2000, 100
	for _, name := range hedgers {
		tr, took := newTrial(requests*fan), make([]time.Duration, requests)
		synctest.Test(t, func(t *testing.T) {
			h := newHedger(name)
			for request := range requests {
				var wg sync.WaitGroup
				start := time.Now()
				for i := range fan {
					wg.Go(func() { tr.call(t.Context(), request*fan+i, h, stalling(18*time.Millisecond)) })
				}
				wg.Wait()
				took[request] = time.Since(start)
			}
		})
		slow, _ := slices.BinarySearch(sorted(took), time.Second)
		row(name, "%v  %.3f runs a call, %.1f%% of requests stall", sorted(took), tr.load(), 100*float64(requests-slow)/requests)
		if name == ours && (sorted(took).at(0.9) > 100*time.Millisecond || tr.load() > 1.05) {
			t.Errorf("%v, %v runs a call", sorted(took), tr.load())
		}
	}
}
