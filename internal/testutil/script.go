// Package testutil holds what the tests of every module share: scripted
// failing functions, recorders for hooks and logs, and go-cmp options.
package testutil

import (
	"context"
	"time"
)

// Script is a function that fails as it was told to. It is for one goroutine.
type Script struct {
	// Takes is how long each call lasts. The call ignores its context.
	Takes time.Duration

	// Starts holds, for each call, how long after the first one it began.
	Starts []time.Duration

	errs   []error
	repeat bool
	first  time.Time
}

// Fails returns a script that fails with each of errs in turn, then succeeds.
func Fails(errs ...error) *Script { return &Script{errs: errs} }

// Always returns a script that fails with each of errs in turn, for ever.
func Always(errs ...error) *Script { return &Script{errs: errs, repeat: true} }

// Calls returns how many times the script has been called.
func (s *Script) Calls() int { return len(s.Starts) }

// Run makes the next call.
func (s *Script) Run(context.Context) error {
	n := s.Calls()
	if n == 0 {
		s.first = time.Now()
	}
	s.Starts = append(s.Starts, time.Since(s.first))
	time.Sleep(s.Takes)
	if n >= len(s.errs) && !s.repeat {
		return nil
	}
	return s.errs[n%len(s.errs)]
}

// Value makes the next call, and returns its number, from 1, as the value.
func (s *Script) Value(ctx context.Context) (int, error) {
	err := s.Run(ctx)
	return s.Calls(), err
}
