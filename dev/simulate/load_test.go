//go:build simulate

package simulate

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/retrykit/retrykit/retry"
)

var errDown = errors.New("down")

// A retrier makes one call, with whatever retries it sees fit.
type retrier func(ctx context.Context, attempt func(context.Context) error) error

func under(p retry.Policy) retrier {
	return func(ctx context.Context, attempt func(context.Context) error) error {
		return retry.Run(ctx, p, attempt)
	}
}

// series counts events by the second that they fall in.
type series struct {
	mu        sync.Mutex
	start     time.Time
	perSecond []float64
	total     int
}

func (s *series) add() {
	s.mu.Lock()
	defer s.mu.Unlock()
	second := int(time.Since(s.start) / time.Second)
	for len(s.perSecond) <= second {
		s.perSecond = append(s.perSecond, 0)
	}
	s.perSecond[second]++
	s.total++
}

// first returns the counts of the first n seconds.
func (s *series) first(n int) []float64 {
	counts := make([]float64, n)
	copy(counts, s.perSecond)
	return counts
}

// A run is what came of a load.
type run struct {
	calls                          int
	attempts, successes, overspent series
}

func (r *run) attemptsPerCall() float64 { return float64(r.attempts.total) / float64(r.calls) }

// offer starts calls at an even rate, however the earlier ones are doing, and
// waits until all have ended.
func offer(ctx context.Context, perSecond, seconds int, call retrier, attempt func(context.Context) error) *run {
	return offerCalls(ctx, perSecond, perSecond*seconds, call, attempt)
}

func offerCalls(ctx context.Context, perSecond, calls int, call retrier, attempt func(context.Context) error) *run {
	r, now := &run{calls: calls}, time.Now()
	r.attempts.start, r.successes.start, r.overspent.start = now, now, now
	var wg sync.WaitGroup
	for range r.calls {
		wg.Go(func() {
			switch err := call(ctx, func(ctx context.Context) error { r.attempts.add(); return attempt(ctx) }); {
			case err == nil:
				r.successes.add()
			case budgetRefused(err):
				r.overspent.add()
			}
		})
		time.Sleep(time.Second / time.Duration(perSecond))
	}
	wg.Wait()
	return r
}
