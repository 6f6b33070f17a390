package retry

import (
	"context"
	"log/slog"
	"time"

	"github.com/retrykit/retrykit/internal/redact"
	"github.com/retrykit/retrykit/internal/step"
)

// firstWarning is how long failures last before a Warn. Each further one comes when
// they have lasted twice as long as at the one before.
const firstWarning = time.Minute

func (p *Policy) logs() bool { return step.Logs(p.Logger) }

func (c *call) logRetry(wait time.Duration) {
	level := slog.LevelInfo
	if c.last.notDone {
		c.tally.endFailing()
		level = slog.LevelDebug
	} else if c.tally.takeWarning() {
		level = slog.LevelWarn
	}
	c.log(level, "retrying", wait)
}

// logHold keeps a long outage in the log, although no retry is sent.
func (c *call) logHold(wait time.Duration) {
	if c.policy.logs() && c.tally.takeWarning() {
		c.log(slog.LevelWarn, "holding retries", wait)
	}
}

func (c *call) logEnd() {
	o := &c.last
	message := "succeeded"
	if o.reason != nil {
		message = "giving up"
	} else if o.err != nil {
		message = "not retrying"
	}

	gaveUp := o.reason != nil && o.reason != context.Canceled
	wasUnsafeToRetry := o.vetoed && !o.creditsBudget
	level := slog.LevelDebug
	switch {
	case gaveUp, wasUnsafeToRetry, readMarks(o.err).doubt != noDoubt:
		level = slog.LevelWarn
	case c.attempt > 1, o.reason != nil:
		level = slog.LevelInfo
	}
	c.log(level, message, 0)
}

func (c *call) log(level slog.Level, message string, delay time.Duration) {
	if !c.policy.Logger.Enabled(c.ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("name", c.policy.Name),
		slog.Int("attempt", c.attempt),
		slog.Any("error", redact.Error(c.last.err)),
		slog.Duration("delay", delay),
		slog.Duration("elapsed", c.began.elapsed()),
	}
	if c.hedges > 0 {
		attrs = append(attrs, slog.Int("hedges", c.hedges))
	}
	c.policy.Logger.LogAttrs(c.ctx, level, message, attrs...)
}

// logPanic keeps the stack of a hedged copy's goroutine, which is lost when its
// panic is raised again on the caller's.
func (c *call) logPanic(value any, stack []byte) {
	if !c.policy.logs() {
		return
	}
	if err, ok := value.(error); ok {
		value = redact.Error(err)
	}
	c.policy.Logger.LogAttrs(c.ctx, slog.LevelError, "panic in a hedged copy",
		slog.String("name", c.policy.Name),
		slog.Int("attempt", c.attempt),
		slog.Any("panic", value),
		slog.String("stack", string(stack)),
		slog.Duration("elapsed", c.began.elapsed()),
	)
}

// takeWarning reports whether the failures have lasted long enough for another Warn.
func (t *tally) takeWarning() bool {
	if t.failingSince == 0 {
		t.failingSince = now()
	}
	lasted := t.failingSince.elapsed()
	if lasted < max(firstWarning, 2*t.warned) {
		return false
	}
	t.warned = lasted
	return true
}

func (t *tally) endFailing() {
	t.failingSince = 0
	t.warned = 0
}
