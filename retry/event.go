package retry

import (
	"log/slog"
	"time"

	"github.com/retrykit/retrykit/internal/redact"
)

// Event is what the hooks of a [Policy] are told.
type Event struct {
	Name    string        // the policy's
	Attempt int           // the attempt that just ended, from 1; 0 in OnDone if fn never ran
	Err     error         // in OnRetry the failure, in OnDone what the call returns
	Delay   time.Duration // the wait that follows; 0 in OnDone
	Elapsed time.Duration // since the call began

	// Reason, in OnDone, is why this loop gave up, as in [Error.Reason]. It is
	// nil if this loop did not, even where Err holds an inner loop's [*Error].
	Reason error

	// Hedges is how many extra copies the call has started so far: see [Hedged].
	Hedges int
}

func (c *call) event(delay time.Duration) Event {
	return Event{
		Name: c.policy.Name, Attempt: c.attempt, Err: c.last.err, Delay: delay, Elapsed: time.Since(c.began),
		Reason: c.last.reason, Hedges: c.hedges,
	}
}

// announceRetry tells the logger and OnRetry of the retry that follows wait.
func (c *call) announceRetry(wait time.Duration) {
	level := slog.LevelInfo
	if c.last.notDone {
		level = slog.LevelDebug
	}
	c.log(level, "retrying", wait)
	if c.policy.OnRetry != nil {
		c.policy.OnRetry(c.ctx, c.event(wait))
	}
}

// announceEnd tells the logger and OnDone how the call ended.
func (c *call) announceEnd() {
	switch {
	case c.attempt == 0: // the log has a record for each attempt
	case c.last.reason != nil:
		c.log(slog.LevelWarn, "giving up", 0)
	case c.last.err != nil:
		c.log(slog.LevelDebug, "not retrying", 0)
	default:
		c.log(slog.LevelDebug, "succeeded", 0)
	}
	if c.policy.OnDone != nil {
		c.policy.OnDone(c.ctx, c.event(0))
	}
}

func (c *call) log(level slog.Level, message string, delay time.Duration) {
	if !c.policy.logs() {
		return
	}
	attrs := []slog.Attr{
		slog.String("name", c.policy.Name), slog.Int("attempt", c.attempt), slog.Any("error", redact.Error(c.last.err)),
		slog.Duration("delay", delay), slog.Int("hedges", c.hedges),
	}
	if c.hedges == 0 {
		attrs = attrs[:len(attrs)-1]
	}
	c.policy.Logger.LogAttrs(c.ctx, level, message, attrs...)
}

// logPanic keeps the stack of a hedged copy's goroutine, which is lost when its
// panic is raised again on the caller's.
func (c *call) logPanic(value any, stack []byte) {
	if c.policy.logs() {
		c.policy.Logger.LogAttrs(c.ctx, slog.LevelError, "panic in a hedged copy", slog.String("name", c.policy.Name),
			slog.Int("attempt", c.attempt), slog.Any("panic", value), slog.String("stack", string(stack)))
	}
}

// logs is false for a zero Logger too, which some configuration loaders put in a nil field.
func (p *Policy) logs() bool { return p.Logger != nil && p.Logger.Handler() != nil }
