package retry

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"
)

// Budget limits the retries of all the calls that share it, so that an outage
// does not multiply the load on the service that is down. Each retry costs 1
// and is never refunded. A first attempt is never held back.
//
// Create one per dependency, and do not copy or change it after first use. The
// zero value works and starts full. A budget is for outages: where failures are
// routine, as conflicts between transactions are, it refuses useful retries.
type Budget struct {
	// Ratio is the retries earned by each call that succeeds, or that ends in an
	// error which is not worth a retry. A call earns nothing if it gives up, if
	// its outcome is unknown, or if its error was retryable but the call was not
	// safe to repeat. Zero means 0.1, and a negative value none.
	Ratio float64

	// PerSecond is the retries earned by time alone. Zero means 1, and a
	// negative value none.
	PerSecond float64

	// Burst is the most retries that can be saved up. Zero means 100.
	Burst int

	// full is set by a call that has left the budget full, so that later ones need no lock.
	full atomic.Bool

	mu      sync.Mutex
	saved   bucket
	settled time.Time // time's earnings are counted up to here
}

// credit adds what a call earns that did not give up. b may be nil.
func (b *Budget) credit() {
	if b != nil && !b.full.Load() {
		b.refill()
	}
}

func (b *Budget) refill() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.saved.credit(cmp.Or(b.Ratio, 0.1))
	if b.saved.spent == 0 {
		b.full.Store(true)
	}
}

// spend takes one retry, if there is one. b may be nil, which always has one.
func (b *Budget) spend() bool { return b == nil || b.take() }

func (b *Budget) take() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	present := time.Now()
	b.saved.credit(max(present.Sub(b.settled), 0).Seconds() * cmp.Or(b.PerSecond, 1))
	b.settled = present
	if !b.saved.take(cmp.Or(b.Burst, 100)) {
		return false
	}
	b.full.Store(false)
	return true
}

// A bucket holds retries or copies that have been saved up. The zero value is full.
type bucket struct{ spent float64 }

// rounding lets ten earnings of 0.1, which sum to a hair under 1, buy a retry.
const rounding = 1e-9

// has reports whether a bucket of this size has 1.
func (b *bucket) has(size int) bool { return b.spent+1 <= float64(size)+rounding }

// take takes 1, if a bucket of this size has it.
func (b *bucket) take(size int) bool {
	if !b.has(size) {
		return false
	}
	b.spent++
	return true
}

func (b *bucket) credit(amount float64) { b.spent = max(b.spent-max(amount, 0), 0) }
