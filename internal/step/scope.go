package step

import (
	"context"
	"sync/atomic"
	"time"
)

// A Scope is the context of an attempt whose timeout can be paused, so that the
// context can outlive the wait that the timeout is for. It lasts until Close.
type Scope struct {
	context.Context
	cancel  context.CancelCauseFunc
	timeout time.Duration
	timer   *time.Timer // nil if there is no timeout
	expired atomic.Bool
}

// NewScope returns a scope whose timeout is running. Zero means no timeout.
func NewScope(parent context.Context, timeout time.Duration) *Scope {
	s := &Scope{timeout: timeout}
	s.Context, s.cancel = context.WithCancelCause(parent)
	if timeout > 0 {
		s.timer = time.AfterFunc(timeout, s.expire)
	}
	return s
}

func (s *Scope) expire() {
	if s.Context.Err() == nil {
		s.expired.Store(true)
		s.cancel(context.DeadlineExceeded)
	}
}

// Expired reports whether the timeout ended s. s may be nil.
func (s *Scope) Expired() bool { return s != nil && s.expired.Load() }

// Err reports the timeout as a deadline, so that it is not taken for a caller's cancel.
func (s *Scope) Err() error {
	err := s.Context.Err()
	if err != nil && s.Expired() {
		return context.DeadlineExceeded
	}
	return err
}

// Pause stops a timeout that is running. It returns s.Err().
func (s *Scope) Pause() error {
	if s.timer != nil && !s.timer.Stop() {
		s.expire() // the timer's own goroutine may not have got there yet
	}
	return s.Err()
}

// Restart runs the timeout again, from its beginning.
func (s *Scope) Restart() {
	if s.timer != nil && s.Context.Err() == nil {
		s.timer.Reset(s.timeout)
	}
}

// Close ends s. It may be called more than once, from any goroutine, and on nil.
func (s *Scope) Close() {
	if s == nil {
		return
	}
	s.cancel(nil)
	if s.timer != nil {
		s.timer.Stop()
	}
}
