package retry

import (
	"math"
	"math/rand/v2"
	"time"
)

// Backoff gives the wait that follows a failure. The backoffs of this package
// hold no state; one of your own must be safe for the calls that share it.
type Backoff interface {
	// Delay returns the wait after err, which is failure number failures,
	// from 1. A negative result means 0.
	Delay(failures int, err error) time.Duration
}

// BackoffFunc makes a [Backoff] of a function.
type BackoffFunc func(failures int, err error) time.Duration

// Delay calls f.
func (f BackoffFunc) Delay(failures int, err error) time.Duration { return f(failures, err) }

// Constant waits equally long after every failure. Constant(0) does not wait.
// Give it a unit: Constant(5) is 5 nanoseconds.
type Constant time.Duration

// Delay returns c.
func (c Constant) Delay(int, error) time.Duration { return max(time.Duration(c), 0) }

// Schedule lists the waits in order. The last repeats.
type Schedule []time.Duration

// Delay returns the wait listed for this failure.
func (s Schedule) Delay(failures int, _ error) time.Duration {
	if len(s) == 0 {
		return 0
	}
	return max(s[min(max(failures, 1), len(s))-1], 0)
}

// Exponential waits longer after each failure, up to a cap:
//
//	E = min(Max, Base × Factor^(failures−1))
//
// Jitter is applied to E, so it neither passes the cap nor vanishes at it. The
// zero value waits up to 100 ms, 200 ms, 400 ms and so on, to 6.4 s.
type Exponential struct {
	Base   time.Duration // E after the first failure; 0 means 100 ms
	Max    time.Duration // the cap, which wins over Base; 0 means 64 × Base
	Factor float64       // the multiplier per failure, at least 1; 0 means 2
	Jitter Jitter        // 0 is FullJitter
}

// Delay draws the wait for this failure. It never overflows.
func (e Exponential) Delay(failures int, _ error) time.Duration {
	if e.Base <= 0 {
		e.Base = 100 * time.Millisecond
	}
	if e.Max <= 0 {
		e.Max = scale(e.Base, 64)
	}
	if !(e.Factor >= 1) { // NaN too
		e.Factor = 2
	}
	d := min(e.Max, scale(e.Base, math.Pow(e.Factor, float64(max(failures, 1)-1))))
	switch e.Jitter {
	case NoJitter:
		return d
	case EqualJitter:
		return d - upTo(d/2)
	}
	return upTo(d)
}

// Jitter says how [Exponential] draws a wait from E. Random waits keep clients
// that failed together from coming back together.
type Jitter int

// The kinds of jitter. Draws are uniform.
const (
	FullJitter  Jitter = iota // from 0 to E
	EqualJitter               // from E/2 to E
	NoJitter                  // exactly E
)

// scale returns d × factor, or the longest Duration if that is too long.
func scale(d time.Duration, factor float64) time.Duration {
	if scaled := float64(d) * factor; scaled < math.MaxInt64 {
		return time.Duration(scaled)
	}
	return math.MaxInt64
}

// upTo draws from 0 to d, both included. d must not be negative.
func upTo(d time.Duration) time.Duration {
	return time.Duration(rand.Uint64N(uint64(d) + 1))
}
