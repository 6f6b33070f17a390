package testutil

import (
	"context"
	"sync/atomic"
	"time"
)

// A LateParent is a context that tells its children of its end only after a delay,
// as one with many children does.
type LateParent struct {
	context.Context
	delay time.Duration
	done  chan struct{}
	err   atomic.Pointer[error]

	told context.Context // ends when the children are to hear
	tell context.CancelFunc
}

// NewLateParent returns a context with parent's values, which ends only by End.
func NewLateParent(parent context.Context, delay time.Duration) *LateParent {
	p := &LateParent{Context: context.WithoutCancel(parent), delay: delay, done: make(chan struct{})}
	p.told, p.tell = context.WithCancel(context.Background())
	return p
}

// End ends p with err. It must be called at most once.
func (p *LateParent) End(err error) {
	p.err.Store(&err)
	close(p.done)
	time.AfterFunc(p.delay, p.tell)
}

// Done is closed at once by End.
func (p *LateParent) Done() <-chan struct{} { return p.done }

// Err returns what End was given.
func (p *LateParent) Err() error {
	if err := p.err.Load(); err != nil {
		return *err
	}
	return nil
}

// AfterFunc is how package context attaches a child to p.
func (p *LateParent) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(p.told, f) }
