package step

import (
	"context"
	"errors"
	"time"
)

// A Scope is a context that can outlive the wait that its timeout is for, since
// the timeout can be paused. It lasts until Close.
type Scope struct {
	context.Context
	cancel  context.CancelCauseFunc
	values  context.Context // see Value
	timeout time.Duration
	timer   *time.Timer // nil if there is no timeout
}

var errExpired = errors.New("the scope's timeout has passed")

// NewScope returns a scope whose timeout is running. Zero means no timeout.
func NewScope(parent context.Context, timeout time.Duration) *Scope {
	s := &Scope{timeout: timeout}
	s.Context, s.cancel = context.WithCancelCause(parent)
	s.values = s.Context
	if timeout > 0 {
		s.values = parent
		s.timer = time.AfterFunc(timeout, s.expire)
	}
	return s
}

// TiedScope returns a scope under parent that also ends when attempt does, and
// with the same error, until untie is called. untie returns false if it is too late.
func TiedScope(parent, attempt context.Context) (s *Scope, untie func() bool) {
	s = NewScope(parent, 0)
	s.values = parent
	return s, context.AfterFunc(attempt, func() {
		if attempt.Err() == context.DeadlineExceeded {
			s.expire()
		}
		s.Close()
	})
}

func (s *Scope) expire() { s.cancel(errExpired) }

// Expired reports whether the timeout ended s. s may be nil.
func (s *Scope) Expired() bool { return s != nil && context.Cause(s.Context) == errExpired }

// Err reports the timeout as a deadline, so that it is not taken for a caller's cancel.
func (s *Scope) Err() error {
	err := s.Context.Err()
	if err != nil && s.Expired() {
		return context.DeadlineExceeded
	}
	return err
}

// Value skips the embedded context if s can expire. Package context would find
// it here, and attach derived contexts to it, so that they read its Canceled. As
// it is, they use AfterFunc, and take their error from Err.
func (s *Scope) Value(key any) any { return s.values.Value(key) }

// AfterFunc is [context.AfterFunc], which package context looks for as a method.
func (s *Scope) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(s.Context, f) }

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

// Close ends s. It may be called more than once, from any goroutine.
func (s *Scope) Close() {
	s.cancel(nil)
	if s.timer != nil {
		s.timer.Stop()
	}
}
