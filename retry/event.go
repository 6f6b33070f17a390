package retry

import (
	"context"
	"log/slog"
	"time"
)

// Event is what the hooks of a [Policy] are told.
type Event struct {
	Name    string        // the policy's
	Attempt int           // the attempt that just ended, from 1; 0 in OnDone if fn never ran
	Err     error         // in OnRetry the failure, in OnDone what the call returns
	Delay   time.Duration // the wait that follows; 0 in OnDone
	Elapsed time.Duration // since the call began
}

// announce tells the logger and OnRetry of the retry that follows f.
func (c *call) announce(ctx context.Context, p *Policy, f *failure, delay time.Duration) {
	if p.Logger != nil {
		level := slog.LevelInfo
		if f.verdict == pending {
			level = slog.LevelDebug
		}
		c.log(ctx, p, level, "retrying", f.err, delay)
	}
	if p.OnRetry != nil {
		p.OnRetry(ctx, Event{Name: p.Name, Attempt: c.attempt, Err: f.err, Delay: delay, Elapsed: time.Since(c.began)})
	}
}

// conclude tells the logger and OnDone that the call returns err.
func (c *call) conclude(ctx context.Context, p *Policy, err error, gaveUp bool) {
	switch {
	case p.Logger == nil:
	case gaveUp:
		c.log(ctx, p, slog.LevelWarn, "giving up", err, 0)
	case err != nil:
		c.log(ctx, p, slog.LevelDebug, "not retrying", err, 0)
	default:
		c.log(ctx, p, slog.LevelDebug, "succeeded", nil, 0)
	}
	if p.OnDone != nil {
		p.OnDone(ctx, Event{Name: p.Name, Attempt: c.attempt, Err: err, Elapsed: time.Since(c.began)})
	}
}

func (c *call) log(ctx context.Context, p *Policy, level slog.Level, message string, err error, delay time.Duration) {
	p.Logger.LogAttrs(ctx, level, message,
		slog.String("name", p.Name), slog.Int("attempt", c.attempt), slog.Any("error", err), slog.Duration("delay", delay))
}
