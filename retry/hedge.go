package retry

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"github.com/retrykit/retrykit/internal/step"
)

// Hedged is [DoValue] for a read whose slowest calls matter: it may run fn twice
// at once, so never give it a write. If fn has not returned after h's wait, one
// extra copy starts beside it. n counts the runs of fn in this call from 1,
// copies and retries alike, so that fn can pick a replica. A nil h starts no copy.
//
// The first answer wins: a success, or an error that is not retried. The other
// copy's context then ends, and its value is dropped. A failure that would be
// retried never wins while the other copy runs. If both fail, the attempt fails
// with the later error and the longer wait that either asked for.
//
// Hedged returns when both copies have, so fn must honour its context. That
// context ends with the attempt, so fn must return plain data, and not a response
// or rows. The first copy runs on the caller's goroutine, and a panic in either
// reaches the caller.
//
// An attempt is a whole race: that is what [Policy.Attempts] counts and
// [Policy.AttemptTimeout] bounds. Attempts: 1 hedges and never retries.
func Hedged[T any](ctx context.Context, p Policy, h *Hedge, fn func(ctx context.Context, n int) (T, error)) (v T, err error) {
	c := call{hedge: h}
	defer c.release()
	run := func(scope *step.Scope, n int) (T, error) { return fn(scope, n) }
	for more := c.begin(ctx, &p); more; more = c.again() {
		var winner *step.Scope
		v, winner = runRace(c.nextContext(), &c, 0, run, func(T) {})
		winner.Close()
	}
	return v, c.end()
}

// Hedge says when [Hedged] starts an extra copy, and how often it may. Create one
// for each kind of call and share it; do not copy or change it after first use.
// The zero value works.
//
// A copy costs 1 of the Hedge's allowance, which starts at 10. Each answer adds
// Ratio, up to 10. With none left, the first copy simply runs on, so an outage
// earns no copies. [Policy.Budget] is for retries only.
type Hedge struct {
	// After is the wait before the extra copy. Zero learns the wait that only the
	// slowest calls outlast, somewhat under Ratio of them, and follows it as
	// latency changes. No copy starts until 20 answers have been timed.
	After time.Duration

	// Ratio is the most extra copies a call, in the long run. Zero means 0.05,
	// and the most is 1.
	Ratio float64

	mu        sync.Mutex
	allowance bucket
	timed     int     // answers, up to warmUp
	learnt    float64 // the wait in nanoseconds; during the warm-up, a sum of logarithms
}

const (
	allowance = 10
	warmUp    = 20

	// The learnt wait aims at this part of Ratio, which leaves room in the
	// allowance for slow calls that come close together.
	aim = 0.7

	pace      = 0.1                    // the most that one answer moves the wait, as a part of it
	leastWait = 100 * time.Microsecond // a timer is no more exact than this
)

func (h *Hedge) ratio() float64 { return cmp.Or(h.Ratio, 0.05) }

// wait returns false if no copy is to start. h may be nil.
func (h *Hedge) wait() (time.Duration, bool) {
	switch {
	case h == nil:
		return 0, false
	case h.After > 0:
		return h.After, true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Duration(h.learnt), h.timed == warmUp
}

// spend takes one copy, if there is one.
func (h *Hedge) spend() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.allowance.take(allowance)
}

// answered credits an answer that came this long after its race began.
//
// The wait goes up by much after an answer that outlasted it, and down by a
// little after any other, so it settles where the steps cancel out. Only that
// comparison counts, and a copy that wins does not change it. An average of the
// winners' times would drift down, since hedging hides the slow calls.
func (h *Hedge) answered(took time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.allowance.credit(h.ratio())
	slow := aim * h.ratio()
	switch {
	case h.timed < warmUp:
		// Start at twice the geometric mean, which one stall hardly moves.
		h.learnt += math.Log(float64(max(took, leastWait)))
		if h.timed++; h.timed == warmUp {
			h.learnt = 2 * math.Exp(h.learnt/warmUp)
		}
	case float64(took) > h.learnt:
		h.learnt *= math.Exp(pace * (1 - slow))
	default:
		h.learnt = max(h.learnt*math.Exp(-pace*slow), float64(leastWait))
	}
}
