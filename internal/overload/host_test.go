package overload_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/overload"
)

type host struct {
	*testing.T
	hosts overload.Hosts
}

func (h *host) call() *overload.Call {
	return new(newCall(&h.hosts, overload.Key{Host: "a"}, ""))
}

func (h *host) fail(calls int) {
	for range calls {
		h.call().Failed(false)
	}
}

func (h *host) answer(calls int) {
	for range calls {
		h.call().Answered()
	}
}

func (h *host) expectDown(when string, want bool) {
	h.Helper()
	if got := h.call().HostIsDown(); got != want {
		h.Errorf("%s, HostIsDown is %v", when, got)
	}
}

// retryAfterSignal expects a retry to go, or not, and returns its call.
func (h *host) retryAfterSignal(when string, want bool) *overload.Call {
	h.Helper()
	c := h.call()
	if got := c.GoesOnAfterSignal(); got != want {
		h.Errorf("%s, GoesOnAfterSignal is %v", when, got)
	}
	return c
}

func TestTheRules(t *testing.T) {
	for name, test := range map[string]func(*host){
		"the score":           testScore,
		"what does not count": testWhatDoesNotCount,
		"a recovery":          testRecovery,
		"recent failures":     testRecentFailures,
		"one broken path":     testOneBrokenPath,
		"probes":              testProbes,
		"the signal":          testSignal,
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(&host{T: t}) }) })
	}
}

func testScore(h *host) {
	h.fail(4)
	h.expectDown("after 4 failures", false)
	h.fail(9)
	h.expectDown("after 13", true)
	h.answer(1)
	h.expectDown("after an answer", false)
	h.fail(1)
	h.expectDown("after one more failure", true)
	time.Sleep(time.Minute)
	h.fail(4)
	h.expectDown("after a quiet minute and 4 failures", false)
}

func testWhatDoesNotCount(h *host) {
	one := h.call()
	for range 9 {
		one.Failed(false)
		h.call().Failed(true)
	}
	h.expectDown("after throttles, and the failures of one call", false)
}

func testRecovery(h *host) {
	h.fail(5)
	var hanging []*overload.Call
	for range 5 {
		hanging = append(hanging, h.call())
	}
	retried := h.call()
	retried.Retrying()
	retried.Answered()
	for _, c := range hanging {
		c.Failed(false)
	}
	h.fail(4)
	h.expectDown("after an answered retry, failures from before it, and 4 new ones", false)
}

func testRecentFailures(h *host) {
	h.fail(5)
	time.Sleep(700 * time.Millisecond)
	h.fail(1)
	time.Sleep(100 * time.Millisecond)
	h.expectDown("an eighth of the outage after a failure", true)
	time.Sleep(time.Millisecond)
	h.expectDown("later", false)
	time.Sleep(30 * time.Second)
	h.fail(1)
	time.Sleep(time.Second + 1)
	h.expectDown("over a second after a failure", false)
}

func testProbes(h *host) {
	h.fail(5)
	probes := 0
	for range 35 {
		if h.call().TakesProbe() {
			probes++
		}
		time.Sleep(100 * time.Millisecond)
	}
	if probes != 3 {
		h.Errorf("%d probes in 3.5 s", probes)
	}
}

func testSignal(h *host) {
	h.fail(1)
	h.retryAfterSignal("before any answer", false)
	h.answer(1)
	for range 5 {
		c := h.retryAfterSignal("after an answer", true)
		c.Failed(true)
		c.Failed(true) // of a later retry, which did not follow the signal
	}
	h.answer(99)
	h.retryAfterSignal("after 5 wasted retries and 99 answers", false)
	h.answer(1)
	c := h.retryAfterSignal("after 100 answers", true)
	c.Retrying()
	h.retryAfterSignal("when those are spent", false)
	c.Answered()
	h.retryAfterSignal("once one has succeeded", true)
	h.fail(5)
	h.retryAfterSignal("at a score of 5", false)
}

func testOneBrokenPath(h *host) {
	sendsOnAnotherPath := func() (sends int) {
		c := newCall(&h.hosts, overload.Key{Host: "a"}, "/other")
		for sends = 1; sends < 10; sends++ {
			if c.Failed(false); c.HostIsDown() {
				break
			}
		}
		return sends
	}
	h.fail(5)
	for i, want := range []int{4, 1} { // the second shows that the whole host is down
		if got := sendsOnAnotherPath(); got != want {
			h.Errorf("call %d made %d sends, want %d", i, got, want)
		}
		h.expectDown("for the broken path", true)
	}
	h.answer(1)
	h.fail(5)
	if got := sendsOnAnotherPath(); got != 4 {
		h.Errorf("%d sends after an answer", got)
	}
}

func newCall(hosts *overload.Hosts, key overload.Key, path string) (c overload.Call) {
	c.Begin(hosts, key, path)
	return c
}
