// Package ctxend tells whether a context has ended, and stops waiting when it has.
package ctxend

import (
	"context"
	"time"
)

// Err is ctx.Err, except that it also reads the clock: a socket that was given
// ctx's deadline can fail a moment before ctx's own timer fires.
func Err(ctx context.Context) error {
	d := DeadlineOf(ctx)
	return d.Err(ctx)
}

// Deadline is a context's deadline, looked up once for many questions.
type Deadline struct {
	at  time.Time
	set bool
}

// DeadlineOf returns ctx's deadline.
func DeadlineOf(ctx context.Context) (d Deadline) {
	d.at, d.set = ctx.Deadline()
	return d
}

// IsSet reports whether the context has a deadline.
func (d *Deadline) IsSet() bool { return d.set }

// Within reports whether a wait that begins now would reach the deadline.
func (d *Deadline) Within(wait time.Duration) bool {
	return d.set && time.Until(d.at) <= wait
}

// Err is the function [Err], for the context that d is of.
func (d *Deadline) Err(ctx context.Context) error {
	err := ctx.Err()
	if err == nil && d.Within(0) {
		return context.DeadlineExceeded
	}
	return err
}
