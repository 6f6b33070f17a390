package ctxend

import (
	"context"
	"time"
)

// grace lets a quick clean-up finish within a call that has been cancelled.
const grace = 10 * time.Millisecond

// Await waits until a clean-up is done, for at most limit unless that is 0. Once
// ctx has ended it waits only a moment more, and never past ctx's deadline.
func Await(ctx context.Context, done <-chan struct{}, limit time.Duration) {
	var timedOut <-chan time.Time
	if limit > 0 {
		timedOut = time.After(limit)
	}
	select {
	case <-done:
	case <-timedOut:
	case <-ctx.Done():
		moment := grace
		if deadline, ok := ctx.Deadline(); ok {
			moment = min(moment, time.Until(deadline))
		}
		select {
		case <-done:
		case <-time.After(moment):
		}
	}
}
