// Package overload remembers which hosts are failing, so that retries add no load
// to an outage. retryhttp and retrygrpc each keep a [Hosts], and hand the loop a
// [Call] with every failure. docs/overload.md has the rules in words, and
// dev/simulate holds them to their figures.
package overload

import "time"

const (
	downScore = 5
	forgetAt  = time.Minute // after a host's latest failure

	// A failure is recent for a part of the time that its host has been failing, so
	// that a short blip holds few retries.
	recentPart = 8
	mostRecent = time.Second

	probeEvery = time.Second

	// After so many retries in a row have followed the signal and failed, one goes
	// for so many answers.
	mostWasted      = 5
	answersPerRetry = 100

	// LeastWait keeps a held call with no backoff from spinning.
	LeastWait = 10 * time.Millisecond
)

// Hosts is what one client remembers. The zero value works.
type Hosts = Table[host]

type host struct {
	score        int
	failingSince time.Time // when the score last rose from 0
	latest       time.Time // its latest failure
	probed       time.Time
	recovered    Tick // when it last answered a retry

	hasAnswered bool // since its first failure
	wasted      int  // retries after the signal that have failed, in a row
	answers     int  // since the last retry after the signal
}

func (h *host) forgetIfQuiet(now time.Time) {
	if now.Sub(h.latest) >= forgetAt {
		*h = host{}
	}
}

func (h *host) isDown(now time.Time) bool {
	recent := min(now.Sub(h.failingSince)/recentPart, mostRecent)
	return h.score == downScore && now.Sub(h.latest) <= recent
}

// A Call is one call to a host, through all its attempts. It is for one goroutine.
type Call struct {
	hosts *Hosts
	key   Key

	sent        Tick // when its latest attempt began
	scored      bool // it has raised the score
	retried     bool
	afterSignal bool // its latest retry followed the signal
}

// NewCall returns a call whose first attempt is about to begin.
func NewCall(hosts *Hosts, key Key) Call { return Call{hosts: hosts, key: key, sent: hosts.Now()} }

// Retrying notes that the call's next attempt is about to begin.
func (c *Call) Retrying() {
	c.retried = true
	c.sent = c.hosts.Now()
}

// Answered notes a success, or an error that is not worth a retry.
func (c *Call) Answered() {
	if !c.hosts.IsEmpty() {
		c.hosts.Update(c.key, c.noteAnswer)
	}
}

func (c *Call) noteAnswer(h *host, tick Tick) {
	h.hasAnswered = true
	h.answers = min(h.answers+1, answersPerRetry)
	h.score = max(h.score-1, 0)
	if c.retried {
		h.score = 0
		h.recovered = tick
	}
	if c.afterSignal {
		h.wasted = 0
	}
}

// Failed notes a failure that is worth a retry. A throttle is no sign of an outage.
func (c *Call) Failed(throttled bool) {
	if c.afterSignal {
		c.hosts.Update(c.key, func(h *host, _ Tick) { h.wasted++ })
		c.afterSignal = false
	}
	if throttled {
		return
	}
	c.hosts.Add(c.key, func(h *host, _ Tick) {
		now := time.Now()
		h.forgetIfQuiet(now)
		h.latest = now
		if h.score == 0 {
			h.failingSince = now
		}
		// An attempt that has hung since before a recovery says nothing of the present.
		if !c.scored && c.sent >= h.recovered {
			h.score = min(h.score+1, downScore)
			c.scored = true
		}
	})
}

// HostIsDown reports whether the call's retry is to be held.
func (c *Call) HostIsDown() (down bool) {
	c.hosts.Update(c.key, func(h *host, _ Tick) { down = h.isDown(time.Now()) })
	return down
}

// TakesProbe reports whether a held call may go all the same, as one may each
// second. It is for a call with unlimited attempts, which failures of other calls
// could otherwise hold for ever.
func (c *Call) TakesProbe() (taken bool) {
	c.hosts.Update(c.key, func(h *host, _ Tick) {
		now := time.Now()
		taken = now.Sub(h.probed) >= probeEvery && now.Sub(h.failingSince) >= probeEvery
		if taken {
			h.probed = now
		}
	})
	return taken
}

// GoesOnAfterSignal reports whether the call is to retry although the server has
// retried already. It does where the host answers other calls, since the signal
// is then likely to be one bad replica's.
func (c *Call) GoesOnAfterSignal() bool {
	c.hosts.Update(c.key, func(h *host, _ Tick) {
		h.forgetIfQuiet(time.Now())
		hasCredit := h.wasted < mostWasted || h.answers == answersPerRetry
		c.afterSignal = h.hasAnswered && h.score < downScore && hasCredit
		if c.afterSignal {
			h.answers = 0
		}
	})
	return c.afterSignal
}
