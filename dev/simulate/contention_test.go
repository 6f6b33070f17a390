//go:build simulate

package simulate

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

var errStale = errors.New("stale version")

// contend has 100 clients each make one optimistic write to the same row, and
// returns how many writes reached the server.
func contend(t *testing.T, seed uint64, backoff retry.Backoff) int64 {
	var version, writes atomic.Int64
	var wg sync.WaitGroup
	for client := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, client))
		message := func() { time.Sleep(time.Duration((10 + 2*r.NormFloat64()) * float64(time.Millisecond)).Abs()) }
		wg.Go(func() {
			err := retry.Run(t.Context(), retry.Policy{Attempts: retry.Unlimited, Backoff: backoff}, func(context.Context) error {
				message()
				read := version.Load()
				message()
				message()
				writes.Add(1)
				won := version.CompareAndSwap(read, read+1)
				message()
				if !won {
					return errStale
				}
				return nil
			})
			testutil.Equal(t, "error", err, nil)
		})
	}
	wg.Wait()
	return writes.Load()
}

func TestContentionAgreesWithTheAWSSimulator(t *testing.T) {
	const runs = 20
	exponential := func(jitter retry.Jitter) retry.Backoff {
		return retry.Exponential{Base: 10 * time.Millisecond, Max: 2 * time.Second, Jitter: jitter}
	}
	heading("100 clients write one row")
	var bars []bar
	for _, tc := range []struct {
		name    string
		backoff retry.Backoff
		aws     float64
	}{
		{"no wait", retry.Constant(0), 2425},
		{"no jitter", exponential(retry.NoJitter), 1858},
		{"equal jitter", exponential(retry.EqualJitter), 811},
		{"full jitter", exponential(retry.FullJitter), 796},
	} {
		var mean float64
		synctest.Test(t, func(t *testing.T) {
			for seed := range uint64(runs) {
				mean += float64(contend(t, seed, tc.backoff)) / runs
			}
		})
		off := mean/tc.aws - 1
		row(tc.name, "%.0f writes, %+.1f%% from AWS's %.0f", mean, 100*off, tc.aws)
		if math.Abs(off) > 0.05 {
			t.Errorf("%s: %.0f writes, want %.0f within 5%%", tc.name, mean, tc.aws)
		}
		bars = append(bars, bar{tc.name, mean, tc.aws})
	}
	drawBars(t, "contention.png", "100 clients each make one optimistic write to one row", "writes at the server", bars)
}
