// Package ctxend tells whether a context has ended.
package ctxend

import (
	"context"
	"time"
)

// Err is ctx.Err, except that it also reads the clock: a socket that was given
// ctx's deadline can fail a moment before ctx's own timer fires.
func Err(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		return context.DeadlineExceeded
	}
	return nil
}
