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

	mu           sync.Mutex
	first, extra runner[T]
	decider      *runner[T] // the first to answer, or else the last to fail
	extraDone    sync.WaitGroup
}

// A runner is one copy.
type runner[T any] struct {
	scope    *step.Scope // nil if it never started
	returned bool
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
	r.first.scope = step.NewScope(ctx, timeout)
	var kept *runner[T]
	defer func() {
		for _, other := range [...]*runner[T]{&r.first, &r.extra} {
			if other != kept && other.scope != nil {
				other.scope.Close()
				drop(other.value)
			}
		}
	}()

	r.runBoth()
	if r.extra.panicked != nil {
		panic(r.extra.panicked)
	}
	if r.extra.crashed {
		runtime.Goexit()
	}

	kept, c.last = r.decider, r.decider.outcome
	if r.extra.scope != nil {
		c.hedges++
		both := r.first.outcome.marks.join(r.extra.outcome.marks)
		c.last.marks.wait, c.last.marks.progress = both.wait, both.progress
	}
	return kept.value, kept.scope
}

// runBoth returns, or passes a panic on, only once neither copy is running.
func (r *race[T]) runBoth() {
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
	r.runOne(&r.first, &r.extra, r.n)
}

func (r *race[T]) runExtra() {
	defer r.extraDone.Done()
	defer func() { r.extra.panicked = recover() }()
	if r.admitExtra() {
		r.runOne(&r.extra, &r.first, r.n+1)
	}
}

func (r *race[T]) admitExtra() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	var left time.Duration
	if r.timeout > 0 {
		left = r.timeout - time.Since(r.began)
	}
	if r.first.returned || r.timeout > 0 && left <= 0 || ctxend.Err(r.ctx) != nil || !r.hedge.spend() {
		return false
	}
	r.extra.scope = step.NewScope(r.ctx, left)
	return true
}

// runOne runs a copy, and ends the other's scope if this one answers or crashes.
func (r *race[T]) runOne(this, other *runner[T], n int) {
	this.crashed = true
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if this.returned = true; r.won() {
			return
		}
		if r.decider = this; this.crashed || this.outcome.final {
			other.scope.Close()
		}
		if this.outcome.earns {
			r.hedge.answered(time.Since(r.began))
		}
	}()

	var err error
	this.value, err = r.run(this.scope, n)
	if err == nil || r.stillOpen(this) { // a loser's error is not for If to see
		r.assessor.assess(&this.outcome, err, this.scope)
	}
	this.crashed = false
}

// stillOpen notes that this has returned, so that no copy starts while If runs.
func (r *race[T]) stillOpen(this *runner[T]) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	this.returned = true
	return !r.won()
}

func (r *race[T]) won() bool { return r.decider != nil && r.decider.outcome.final }
