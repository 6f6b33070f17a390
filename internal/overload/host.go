// Package overload remembers which hosts are failing, so that retries add no load
// to an outage. A retry.Host keeps a [Hosts], and so do retryhttp and retrygrpc. The loop
// tells a [Call] of every failure. docs/overload.md has the rules in words, and
// dev/simulate holds them to their figures.
package overload

import (
	"hash/maphash"
	"time"
)

const (
	downScore = 5
	forgetAt  = time.Minute // after a host's latest failure

	// A failure is recent for a part of the time that its host has been failing, so
	// that a short blip holds few retries.
	recentPart = 8
	mostRecent = time.Second

	probeEvery = time.Second

	// While one path has all of a host's failures, so many retries on other paths go
	// for each answer. That is enough for one call, and adds no load to an outage.
	mostSpared = 3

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
	recovered    Tick // when the latest retry that it has answered was sent

	path   uint64 // a hash of the path of the latest call that failed and was not spared
	ofPath int    // how many such calls in a row were of that path
	spared int    // retries on other paths since the last answer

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

var pathSeed = maphash.MakeSeed()

// spares reports whether a failure on path is to be retried although the host seems down,
// since all its other recent failures are on one other path.
func (h *host) spares(path uint64, isNewCall bool) bool {
	if path != h.path && h.ofPath >= downScore-1 && h.spared < mostSpared {
		h.spared++
		return true
	}
	if isNewCall {
		if path != h.path {
			h.path = path
			h.ofPath = 0
		}
		h.ofPath++
	}
	return false
}

// A Call is one call to a host, through all its attempts. It is for one goroutine.
type Call struct {
	hosts *Hosts
	key   Key
	path  string

	sent        Tick // when its latest attempt began
	scored      bool // it has raised the score
	spared      bool // its latest failure is not of the one path that keeps failing
	retried     bool
	afterSignal bool // its latest retry followed the signal
}

// Begin makes c a call whose first attempt is about to begin.
// path is the URL's, a gRPC method, or empty.
func (c *Call) Begin(hosts *Hosts, key Key, path string) {
	*c = Call{}
	c.hosts = hosts
	c.key = key
	c.path = path
	c.sent = hosts.Now()
}

// TakePathOf gives c the path of another call.
func (c *Call) TakePathOf(other *Call) { c.path = other.path }

// Retrying notes that the call's next attempt is about to begin.
func (c *Call) Retrying() {
	c.retried = true
	c.sent = c.hosts.Advance()
}

// Answered notes a success, or an error that is not worth a retry.
func (c *Call) Answered() {
	if c.retried { // which counts even if other answers have calmed the host
		c.hosts.Update(c.key, func(h *host, now Tick) { c.noteAnswer(h, now) })
	} else if !c.hosts.IsCalm() {
		c.hosts.UpdateWatched(c.key, c.noteAnswer)
	}
}

// noteAnswer reports whether a further answer would change anything.
func (c *Call) noteAnswer(h *host, _ Tick) bool {
	h.spared = 0
	h.hasAnswered = true
	h.answers = min(h.answers+1, answersPerRetry)
	h.score = max(h.score-1, 0)
	if c.retried {
		h.score = 0
		h.recovered = max(h.recovered, c.sent)
	}
	if c.afterSignal {
		h.wasted = 0
	}
	return h.score > 0 || (h.wasted > 0 && h.answers < answersPerRetry)
}

// Failed notes a failure that is worth a retry. A throttle is no sign of an outage.
func (c *Call) Failed(throttled bool) {
	if c.afterSignal {
		c.hosts.Add(c.key, func(h *host, _ Tick) { h.wasted++ })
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
		c.spared = h.spares(maphash.String(pathSeed, c.path), !c.scored)
		// An attempt that has hung since before a recovery says nothing of the present.
		if !c.scored && c.sent >= h.recovered {
			h.score = min(h.score+1, downScore)
			c.scored = true
		}
	})
}

// HostIsDown reports whether the call's retry is to be held.
func (c *Call) HostIsDown() (down bool) {
	if c.hosts.IsCalm() {
		return false
	}
	c.hosts.Update(c.key, func(h *host, _ Tick) { down = !c.spared && h.isDown(time.Now()) })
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
