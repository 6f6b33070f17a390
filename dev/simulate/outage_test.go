//go:build simulate

package simulate

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

const (
	callsPerSecond = 1000
	seconds        = 60
	roundTrip      = 10 * time.Millisecond
)

func down(context.Context) error {
	time.Sleep(roundTrip)
	return errDown
}

func TestTotalOutage(t *testing.T) {
	runs := map[string]*run{}
	synctest.Test(t, func(t *testing.T) {
		heading("Total outage")
		for _, c := range contenders(t.Context()) {
			runs[c.name] = offer(t.Context(), callsPerSecond, seconds, c.call, down)
			row(c.name, "%.3f attempts a call", runs[c.name].attemptsPerCall())
		}
	})
	testutil.Equal(t, "attempts a call with no budget", runs[oursPlain].attemptsPerCall(), 10)
	if got := runs[oursBudgeted].attemptsPerCall(); got <= 1 || got > 1.05 {
		t.Errorf("%v attempts a call with a budget", got)
	}
	drawLines(t, "outage.png", "A service is down while it gets 1,000 calls a second for 60 s", "attempts a second",
		line{"no budget", runs[oursPlain].attempts.first(90)},
		line{"default budget", runs[oursBudgeted].attempts.first(90)})
}

// failsAtRandom returns an attempt that fails one time in twenty.
func failsAtRandom() func(context.Context) error {
	var mu sync.Mutex
	r := rand.New(rand.NewPCG(1, 2))
	return func(context.Context) error {
		time.Sleep(roundTrip)
		mu.Lock()
		defer mu.Unlock()
		if r.IntN(20) == 0 {
			return errDown
		}
		return nil
	}
}

func TestRandomFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		heading("5% of attempts fail")
		for _, c := range contenders(t.Context()) {
			r := offer(t.Context(), callsPerSecond, seconds, c.call, failsAtRandom())
			failed := r.calls - r.successes.total
			row(c.name, "%.3f attempts a call, %d calls failed, %d retries refused", r.attemptsPerCall(), failed, r.overspent.total)
			if c.name == oursBudgeted && (failed > 0 || r.attemptsPerCall() < 1.04) {
				t.Errorf("%d calls failed, %d for the budget, at %v attempts a call", failed, r.overspent.total, r.attemptsPerCall())
			}
		}
	})
}

// threeLayers nests three loops, each with a policy of its own.
func threeLayers(policy func() retry.Policy) retrier {
	top, middle, bottom := under(policy()), under(policy()), under(policy())
	return func(ctx context.Context, attempt func(context.Context) error) error {
		return top(ctx, func(ctx context.Context) error {
			return middle(ctx, func(ctx context.Context) error { return bottom(ctx, attempt) })
		})
	}
}

func TestNestedLayers(t *testing.T) {
	heading("Three layers of 3 attempts")
	for _, tc := range []struct {
		name    string
		policy  func() retry.Policy
		seconds int
		lo, hi  float64
	}{
		{"as they are", func() retry.Policy { return retry.Policy{Attempts: 3} }, 1, 27, 27},
		{"with Not(GaveUp)", func() retry.Policy { return retry.Policy{Attempts: 3, If: retry.Not(retry.GaveUp)} }, 1, 3, 3},
		{"with a budget each", func() retry.Policy { return retry.Policy{Attempts: 3, Budget: &retry.Budget{}} }, seconds, 1, 1.05},
	} {
		synctest.Test(t, func(t *testing.T) {
			got := offer(t.Context(), callsPerSecond, tc.seconds, threeLayers(tc.policy), down).attemptsPerCall()
			row(tc.name, "%.3f calls at the bottom for one at the top", got)
			if got < tc.lo || got > tc.hi {
				t.Errorf("%s: %v calls at the bottom", tc.name, got)
			}
		})
	}
}
