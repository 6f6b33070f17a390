package retry

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/step"
)

// A race is one attempt of a hedged call: a first copy, and perhaps an extra one.
type race[T any] struct {
	assessor assessor
	hedge    *Hedge
	n        int // of the first copy's run
	ctx      context.Context
	timeout  time.Duration
	began    time.Time
	run      func(scope context.Context, n int) (T, error)

	mu        sync.Mutex
	scopes    [2]*step.Scope // by lane; nil for a copy that never started
	tooLate   bool           // for an extra copy, since the first has returned
	decider   lane           // the first to answer, or else the last to fail
	won       bool           // the decider has answered
	extra     *runner[T]     // made when it starts, which is seldom
	extraDone sync.WaitGroup
}

// A lane says which of a race's two copies is meant.
type lane uint8

const (
	firstLane lane = iota
	extraLane
	noLane
)

// A runner is what came of one copy.
type runner[T any] struct {
	value    T
	outcome  outcome
	crashed  bool // by a panic, or by runtime.Goexit if panicked is nil
	panicked any
}

// runRace makes the attempt that c has started, under ctx, and sets c.last. It
// returns the value and the scope of the copy that decided it, which the caller
// closes. Any other value goes to drop. run's context is a *step.Scope, which
// times out that long after the race began, unless timeout is 0.
func runRace[T any](ctx context.Context, c *call, timeout time.Duration,
	run func(context.Context, int) (T, error), drop func(T),
) (T, *step.Scope) {
	r := &race[T]{assessor: c.assessor, hedge: c.hedge, n: c.attempt + c.hedges, ctx: ctx, timeout: timeout, began: time.Now(), run: run}
	r.scopes[firstLane] = step.NewScope(ctx, timeout)
	var first runner[T]
	kept := noLane
	defer func() {
		for i, other := range [...]*runner[T]{&first, r.extra} {
			if other != nil && lane(i) != kept {
				r.scopes[i].Close()
				drop(other.value)
			}
		}
	}()

	r.runBoth(&first)
	decider := &first
	if extra := r.extra; extra != nil {
		if extra.panicked != nil {
			panic(extra.panicked)
		}
		if extra.crashed {
			runtime.Goexit()
		}
		if c.hedges++; r.decider == extraLane {
			decider = extra
		}
		both := first.outcome.marks.join(extra.outcome.marks)
		decider.outcome.marks.wait, decider.outcome.marks.progress = both.wait, both.progress
	}
	kept, c.last = r.decider, decider.outcome
	return decider.value, r.scopes[kept]
}

// runBoth returns, or passes a panic on, only once neither copy is running.
func (r *race[T]) runBoth(first *runner[T]) {
	if wait := r.hedge.wait(); wait > 0 {
		r.extraDone.Add(1)
		timer := time.AfterFunc(wait, r.runExtra)
		defer func() {
			if timer.Stop() {
				r.extraDone.Done()
			}
			r.extraDone.Wait()
		}()
	}
	r.runOne(first, firstLane)
}

func (r *race[T]) runExtra() {
	defer r.extraDone.Done()
	if r.admitExtra() {
		defer func() { r.extra.panicked = recover() }()
		r.runOne(r.extra, extraLane)
	}
}

func (r *race[T]) admitExtra() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	var left time.Duration
	if r.timeout > 0 {
		left = r.timeout - time.Since(r.began)
	}
	if r.tooLate || r.timeout > 0 && left <= 0 || ctxend.Err(r.ctx) != nil || !r.hedge.spend() {
		return false
	}
	r.extra, r.scopes[extraLane] = new(runner[T]), step.NewScope(r.ctx, left)
	return true
}

// runOne runs a copy, and ends the other's scope if this one answers or crashes.
func (r *race[T]) runOne(this *runner[T], in lane) {
	this.crashed = true
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.tooLate = true; r.won {
			return
		}
		if r.decider, r.won = in, this.outcome.final; this.crashed || r.won {
			r.scopes[1-in].Close()
		}
		if this.outcome.earns {
			r.hedge.answered(time.Since(r.began))
		}
	}()

	var err error
	this.value, err = r.run(r.scopes[in], r.n+int(in))
	if err == nil || r.stillOpen() { // a loser's error is not for If to see
		r.assessor.assess(&this.outcome, err, r.scopes[in])
	}
	this.crashed = false
}

// stillOpen notes that a copy has returned, so that no copy starts while If runs.
func (r *race[T]) stillOpen() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tooLate = true
	return !r.won
}
