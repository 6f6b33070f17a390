//go:build simulate

package simulate

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/retry"
)

// In seconds from the start.
const stallBegins, stallEnds, horizon = 10, 20, 70

// queueServer handles 1,000 requests a second in order, whether or not anyone
// still waits for them, and refuses a request when 2,000 are queued.
type queueServer chan chan struct{}

// start serves the queue until stop is called.
func (queue queueServer) start() (stop func()) {
	var server sync.WaitGroup
	server.Go(queue.serve)
	return func() {
		close(queue)
		server.Wait()
	}
}

func (queue queueServer) serve() {
	start := time.Now()
	for answered := range queue {
		if now := time.Since(start); now >= stallBegins*time.Second {
			time.Sleep(stallEnds*time.Second - now)
		}
		time.Sleep(time.Millisecond)
		close(answered)
	}
}

func (queue queueServer) request(ctx context.Context) error {
	answered := make(chan struct{})
	select {
	case queue <- answered:
	default:
		return errDown
	}
	select {
	case <-answered:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// goodput returns the calls that succeed in each second.
func goodput(t *testing.T, p retry.Policy) (perSecond []float64) {
	synctest.Test(t, func(t *testing.T) {
		queue := make(queueServer, 2000)
		defer queue.start()()
		p.AttemptTimeout = time.Second
		perSecond = offer(t.Context(), 800, horizon, under(p), queue.request).successes.first(horizon)
	})
	return perSecond
}

func TestRecoveryFromAStall(t *testing.T) {
	heading("A server stalls for 10 s")
	var lines []line
	for _, tc := range []struct {
		name     string
		policy   retry.Policy
		recovers bool
	}{
		{"no budget", retry.Policy{}, false},
		{"default budget", retry.Policy{Budget: &retry.Budget{}}, true},
		{"no retries", retry.Policy{Attempts: 1}, true},
	} {
		counts := goodput(t, tc.policy)
		lines = append(lines, line{tc.name, counts})
		earlier, after := counts[stallBegins-1], counts[stallEnds:]

		recovered := len(after) // the second from which goodput stays high
		for recovered > 0 && after[recovered-1] >= 0.95*earlier {
			recovered--
		}
		if tc.recovers {
			row(tc.name, "goodput is back to 95%% after %d s", recovered)
		} else {
			row(tc.name, "goodput is at most %.0f of %.0f a second for the next %d s", slices.Max(after), earlier, len(after))
		}
		if earlier != 800 || tc.recovers && recovered > 10 || !tc.recovers && slices.Max(after) > 0.5*earlier {
			t.Errorf("%s: goodput by the second is %v", tc.name, counts)
		}
	}
	drawLines(t, "stall.png", "A server at 80% load stalls from 10 s to 20 s", "successful calls a second", lines...)
}
