package retrytest

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// This file makes one run of a scenario, in a bubble of virtual time.

// dates are when runs begin. They differ in every field, so that a timestamp in any
// format differs between two runs.
var dates = [...]time.Time{
	time.Date(2031, 2, 3, 4, 5, 6, 111_111_111, time.UTC),
	time.Date(2032, 11, 19, 17, 38, 49, 777_777_777, time.UTC),
}

const longestRun = 24 * time.Hour

// A run is one call of the scenario.
type run struct {
	script  *script // nil while it is being learnt
	target  *call   // nil likewise
	fault   fault
	isPaced bool // each send takes a moment, so that those which race begin together

	// These are set before the scenario begins.
	began        time.Time
	cancel       context.CancelFunc
	scenarioID   string
	tooManySends chan struct{}

	mu sync.Mutex
	record
	events       int    // counts the changes, for the watchdog
	bubble       string // as a goroutine's stack names it
	isOver       bool   // no further send is made
	isTidy       bool   // all that the stage has opened is closed
	transactions int    // that are open
	closers      []func()
	failures     map[string]int // by name

	sendsOfName, sendsOfContent int // like the target's, before the fault
}

// A record is what a run has done.
type record struct {
	sends   []*send
	faulted *send // nil if the call was never made
	allowed []allowance
	leaks   []send // as they were when the scenario had returned

	isCancelled bool
	cancelledAt time.Duration

	hasReturned bool
	endedAt     time.Duration
	result      result
	err         error
	panicked    string // the value, and where
	stall       stall
	stalledAt   string
}

// update changes r under its lock.
func (r *run) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events++
	change()
}

// atEnd has close called when the run is over.
func (r *run) atEnd(closer func()) { r.update(func() { r.closers = append(r.closers, closer) }) }

func (r *run) cancelScenario() {
	r.update(func() {
		if !r.isCancelled && !r.hasReturned {
			r.isCancelled = true
			r.cancelledAt = time.Since(r.began)
		}
	})
	r.cancel()
}

// perform returns when the run has ended, or has stalled.
func (r *run) perform(t *testing.T, s scenario, date time.Time) {
	r.failures = map[string]int{}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			// synctest panics if the scenario has left a goroutine behind, which is no finding.
			if p := recover(); p != nil && !strings.HasPrefix(fmt.Sprint(p), "deadlock") {
				panic(p)
			}
		}()
		synctest.Test(t, func(*testing.T) {
			time.Sleep(time.Until(date))
			r.direct(s)
		})
	}()
	r.watch(done)
}

// direct is the bubble's main goroutine.
func (r *run) direct(s scenario) {
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	r.began = time.Now()
	r.tooManySends = make(chan struct{})
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		r.play(ctx, s)
	}()
	select {
	case <-returned:
		r.findLeaks()
	case <-r.tooManySends:
	case <-time.After(longestRun):
	}

	var closers []func()
	r.update(func() {
		r.isOver = true
		closers = r.closers
		if !r.hasReturned {
			r.endedAt = time.Since(r.began)
		}
	})
	r.cancel()
	for _, close := range closers {
		close()
	}
	r.update(func() { r.isTidy = true })
}

// play calls the scenario.
func (r *run) play(ctx context.Context, s scenario) {
	r.scenarioID = goroutineID()
	r.update(func() { r.bubble = bubbleName() })
	var got result
	var err error
	panicked := "runtime.Goexit was called, as t.Fatal does"
	defer func() {
		if p := recover(); p != nil {
			panicked = describePanic(p)
		}
		r.update(func() {
			if r.isOver { // too late
				return
			}
			r.isOver = true
			r.hasReturned = true
			r.endedAt = time.Since(r.began)
			r.result = got
			r.err = err
			r.panicked = cmp.Or(r.panicked, panicked)
		})
	}()
	got, err = s(ctx, &Stage{r})
	panicked = ""
}

// describePanic is for a deferred function, whose stack still has the line that panicked.
func describePanic(value any) string {
	_, below, _ := strings.Cut(string(debug.Stack()), "\npanic(")
	return fmt.Sprint(value, usersLine(below))
}

// findLeaks first lets goroutines that are closing things finish. It looks at the database
// before it ends the context, since that rolls a transaction back.
func (r *run) findLeaks() {
	open := func(overDatabase bool) (found []send) {
		r.update(func() {
			for _, s := range r.sends {
				if s.leftOpen() != "" && (s.protocol == overSQL) == overDatabase {
					found = append(found, *s)
				}
			}
		})
		return found
	}
	if open(true) == nil && open(false) == nil {
		return
	}
	time.Sleep(time.Second)
	leaks := open(true)
	r.cancel()
	time.Sleep(time.Second)
	leaks = append(leaks, open(false)...)
	r.update(func() { r.leaks = leaks })
}
