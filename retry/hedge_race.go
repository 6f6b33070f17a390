package retry

import (
	"context"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/step"
)

// A race is one attempt of a hedged call: a first copy, and perhaps an extra one.
type race[T any] struct {
	classifier classifier
	hedge      *Hedge
	limiter    interface{ Wait(context.Context) error } // may be nil
	n          int                                      // of the first copy's run
	ctx        context.Context
	began      time.Time
	run        func(ctx context.Context, n int) (T, error)

	queueing   context.Context // of the extra copy's wait for the limiter
	leaveQueue context.CancelFunc

	mu        sync.Mutex
	cancels   [2]context.CancelCauseFunc // by lane; nil for a copy that never started
	tooLate   bool                       // for an extra copy, since the first has returned
	finished  uint8                      // how many copies have
	decider   lane                       // the first to answer, or else the last to fail
	won       bool                       // the decider has answered
	extra     *runner[T]                 // made when it starts, which is seldom
	extraDone sync.WaitGroup
}

// A lane says which of a race's two copies is meant.
type lane uint8

const (
	firstLane lane = iota
	extraLane
)

func (in lane) other() lane { return 1 - in }

// A runner is what came of one copy.
type runner[T any] struct {
	value    T
	outcome  outcome
	crashed  bool // by a panic, or by runtime.Goexit if panicked is nil
	panicked any
	stack    []byte // of the panic
}

// runRace makes the attempt that c has started, under ctx. It sets c.last, and
// returns the value of the copy that decided it.
func runRace[T any](ctx context.Context, c *call, run func(context.Context, int) (T, error)) T {
	r := &race[T]{
		classifier: c.classifier, hedge: c.hedge, limiter: c.policy.Limiter, n: c.attempt + c.hedges,
		ctx: ctx, began: time.Now(), run: run,
	}
	if c.policy.Budget == nil && c.policy.Host.Down() {
		r.hedge = nil
	}
	defer r.cancel(firstLane, nil)
	defer r.cancel(extraLane, nil)
	var first runner[T]
	r.runBoth(&first)
	if r.extra == nil {
		c.last = first.outcome
		return first.value
	}

	if r.extra.panicked != nil {
		c.logPanic(r.extra.panicked, r.extra.stack)
		panic(r.extra.panicked)
	}
	if r.extra.crashed {
		runtime.Goexit()
	}
	c.hedges++
	decider, other := r.deciderAndOther(&first)
	decider.outcome.marks.Unknown = max(decider.outcome.marks.Unknown, other.outcome.marks.Unknown)
	if !r.won {
		decider.outcome.inherit(&other.outcome)
	}
	drop(other.value)
	withdrawExhaustion(other.outcome.err)
	c.last = decider.outcome
	return decider.value
}

func (r *race[T]) deciderAndOther(first *runner[T]) (decider, other *runner[T]) {
	runners := [...]*runner[T]{firstLane: first, extraLane: r.extra}
	in := r.decider
	if runners[in.other()].outcome.verdict == conflict { // which undoes whatever the winner did
		in = in.other()
	}
	return runners[in], runners[in.other()]
}

// inherit adds to the later of a race's two failures what the earlier one said of a retry.
func (o *outcome) inherit(earlier *outcome) {
	if earlier.marks.Wait > o.marks.Wait {
		o.marks.Wait = earlier.marks.Wait
		o.inheritedWait = earlier.marks.Wait
	}
	o.marks.Flags |= earlier.marks.Flags & mark.Progress
	if earlier.adapter.AlreadyRetried {
		o.adapter.AlreadyRetried = true
	}
	forbidden := earlier.verdict == unsafe || earlier.verdict == shed
	if forbidden && o.verdict == retryable && o.reason == nil { // a context that has ended comes first
		o.verdict = stopped
	}
	if o.verdict.isFinal() && o.inheritedWait > 0 { // there will be no *Error to carry it
		o.err = After(o.inheritedWait, o.err)
	}
}

// runBoth returns, or passes a panic on, only once neither copy is running.
func (r *race[T]) runBoth(first *runner[T]) {
	ctx := r.contextFor(firstLane)
	if wait := r.hedge.wait(); wait > 0 {
		if r.limiter != nil {
			r.queueing, r.leaveQueue = context.WithCancel(r.classifier.ctx)
		}
		r.extraDone.Add(1)
		timer := time.AfterFunc(wait, r.runExtra)
		defer func() {
			if r.limiter != nil {
				r.leaveQueue()
			}
			if timer.Stop() {
				r.extraDone.Done()
			}
			r.extraDone.Wait()
		}()
	}
	r.runOne(ctx, first, firstLane)
}

func (r *race[T]) contextFor(in lane) (ctx context.Context) {
	ctx, r.cancels[in] = context.WithCancelCause(r.ctx)
	return ctx
}

func (r *race[T]) cancel(in lane, cause error) {
	if cancel := r.cancels[in]; cancel != nil {
		cancel(cause)
	}
}

func (r *race[T]) runExtra() {
	defer r.extraDone.Done()
	ctx := r.admitExtra()
	if ctx == nil {
		return
	}
	defer func() {
		r.extra.panicked = recover()
		if r.extra.panicked != nil {
			r.extra.stack = debug.Stack()
		}
	}()
	r.runOne(ctx, r.extra, extraLane)
}

// admitExtra returns the extra copy's context, or nil if it may not start.
func (r *race[T]) admitExtra() context.Context {
	// Only a copy that is likely to start may take a turn from the limiter.
	if r.limiter != nil && (!r.hedge.hasCopy() || r.limiter.Wait(r.queueing) != nil) {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// The caller's context may have ended, and not yet have told the attempt's.
	if r.tooLate || r.classifier.ctx.Err() != nil || ctxend.Err(r.ctx) != nil || !r.hedge.spend() {
		return nil
	}
	r.extra = new(runner[T])
	return r.contextFor(extraLane)
}

func (r *race[T]) runOne(ctx context.Context, this *runner[T], in lane) {
	this.crashed = true
	defer r.finish(this, in)

	var err error
	this.value, err = r.run(ctx, r.n+int(in))
	if err == nil || r.stillOpen() {
		r.classifier.classify(&this.outcome, closing(this.value, err), nil)
	} else {
		r.classifier.classifyLoser(&this.outcome, err)
	}
	this.crashed = false
}

// classifyLoser does not show err to If, but a loser's unknown outcome or conflict counts.
func (c *classifier) classifyLoser(o *outcome, err error) {
	o.read(err)
	o.verdict = stopped
	if c.endsTransaction(o) {
		o.verdict = conflict
	}
}

// stillOpen notes that a copy has returned, so that no copy starts while If runs.
func (r *race[T]) stillOpen() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tooLate = true
	return !r.won
}

// finish ends the other copy's context if this one has answered or crashed.
func (r *race[T]) finish(this *runner[T], in lane) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tooLate = true
	r.finished++
	if r.won {
		return
	}
	r.decider = in
	r.won = this.outcome.isAnswer()
	switch {
	case r.won || this.crashed:
		r.cancel(in.other(), nil)
	case r.extra != nil && r.finished == 1:
		r.cancel(in, step.ErrSuperseded)
	}
	if r.won && this.outcome.verdict.earnsBudget() {
		r.hedge.answered(time.Since(r.began))
	}
}
