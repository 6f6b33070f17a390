package retry

import (
	"cmp"
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"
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
// or rows. The first copy runs on the caller's goroutine, and [Policy.If] on that
// of the copy it judges. A panic in either reaches the caller, and
// [Policy.Logger] gets the extra copy's stack.
//
// Since it is for reads, Hedged ignores what adapters note, and passes no note on to a
// loop further out.
//
// An attempt is a whole race: that is what [Policy.Attempts] counts and
// [Policy.AttemptTimeout] bounds. Attempts: 1 hedges and never retries.
func Hedged[T any](ctx context.Context, p Policy, h *Hedge,
	fn func(ctx context.Context, n int) (T, error),
) (v T, err error) {
	c := call{hedge: h}
	defer c.release()
	for more := c.beginRead(ctx, &p); more; more = c.again() {
		v = runRace(c.startAttempt(), &c, fn)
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
	// After is the wait before the extra copy. Zero learns a high percentile of
	// the latency, about p96.5 with the default Ratio, and follows it as latency
	// changes. No copy starts until 20 answers have been timed.
	After time.Duration

	// Ratio is the largest fraction of calls that are hedged, in the long run.
	// Zero means 0.05, and the most is 1.
	Ratio float64

	learnt atomic.Int64 // the wait, or 0 during the warm-up; read without the lock
	_      [64]byte     // keeps the lock out of the cache line that every call reads

	mu        sync.Mutex
	allowance bucket
	timed     int     // answers, up to warmUp
	logs      float64 // the sum of the logarithms of their times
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

// wait returns 0 if no copy is to start. h may be nil.
func (h *Hedge) wait() time.Duration {
	if h == nil {
		return 0
	}
	return cmp.Or(h.After, time.Duration(h.learnt.Load()))
}

func (h *Hedge) hasCopy() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.allowance.has(allowance)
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
	if h == nil {
		return
	}
	ratio := h.ratio()
	factor := math.Exp(-pace * aim * ratio)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.allowance.credit(ratio)
	if h.timed < warmUp {
		// Start at twice the geometric mean, which one stall hardly moves.
		h.logs += math.Log(float64(max(took, leastWait)))
		h.timed++
		if h.timed == warmUp {
			h.learnt.Store(int64(2 * math.Exp(h.logs/warmUp)))
		}
		return
	}
	wait := time.Duration(h.learnt.Load())
	if took > wait {
		factor *= math.Exp(pace)
	}
	if next := max(scale(wait, factor), leastWait); next != wait {
		h.learnt.Store(int64(next))
	}
}
