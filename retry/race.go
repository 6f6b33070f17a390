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
	call    call // a copy, so that the caller's can stay on its stack
	ctx     context.Context
	timeout time.Duration
	began   time.Time
	run     func(scope *step.Scope, n int) (T, error)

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
// closes. Any other value goes to drop. Unless timeout is 0, each copy's scope
// times out that long after the race began.
func runRace[T any](ctx context.Context, c *call, timeout time.Duration,
	run func(*step.Scope, int) (T, error), drop func(T),
) (T, *step.Scope) {
	r := &race[T]{call: *c, ctx: ctx, timeout: timeout, began: time.Now(), run: run}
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
		c.last.marks = c.last.marks.join(marks{
			wait:     max(r.first.outcome.marks.wait, r.extra.outcome.marks.wait),
			progress: r.first.outcome.marks.progress || r.extra.outcome.marks.progress,
		})
	}
	return kept.value, kept.scope
}

// runBoth returns, or passes a panic on, only once neither copy is running.
func (r *race[T]) runBoth() {
	if wait, ok := r.call.hedge.wait(); ok {
		r.extraDone.Add(1)
		timer := time.AfterFunc(wait, r.runExtra)
		defer func() {
			if timer.Stop() {
				r.extraDone.Done()
			}
			r.extraDone.Wait()
		}()
	}
	r.runOne(&r.first, &r.extra, 0)
}

func (r *race[T]) runExtra() {
	defer r.extraDone.Done()
	defer func() { r.extra.panicked = recover() }()
	if r.admitExtra() {
		r.runOne(&r.extra, &r.first, 1)
	}
}

func (r *race[T]) admitExtra() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	var left time.Duration
	if r.timeout > 0 {
		left = r.timeout - time.Since(r.began)
	}
	if r.first.returned || r.timeout > 0 && left <= 0 || ctxend.Err(r.ctx) != nil || !r.call.hedge.spend() {
		return false
	}
	r.extra.scope = step.NewScope(r.ctx, left)
	return true
}

// runOne runs a copy, and ends the other's scope if this one answers or crashes.
func (r *race[T]) runOne(this, other *runner[T], offset int) {
	this.crashed = true
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		this.returned = true
		if r.decider != nil && r.decider.outcome.final {
			return // the other has won
		}
		if r.decider = this; this.crashed || this.outcome.final {
			other.scope.Close()
		}
		if this.outcome.earns && r.call.hedge != nil {
			r.call.hedge.answered(time.Since(r.began))
		}
	}()

	var err error
	this.value, err = r.run(this.scope, r.call.attempt+r.call.hedges+offset)
	r.mu.Lock()
	this.returned = true // If may be slow, and no copy should start meanwhile
	lost := r.decider != nil && r.decider.outcome.final
	r.mu.Unlock()
	if !lost {
		r.call.assess(&this.outcome, err, this.scope.Expired() || r.call.overdue())
	}
	this.crashed = false
}
