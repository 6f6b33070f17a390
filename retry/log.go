package retry

import (
	"context"
	"log/slog"
	"time"

	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/redact"
	"github.com/retrykit/retrykit/internal/step"
)

// firstWarning is how long failures last before a Warn. Each further one comes when
// they have lasted twice as long as at the one before.
const firstWarning = time.Minute

func (p *Policy) logs() bool { return step.Logs(p.Logger) }

func (c *call) logRetry(wait time.Duration) {
	level := slog.LevelInfo
	if c.last.verdict == notDone {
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
	level := slog.LevelDebug
	switch {
	case gaveUp, o.verdict == unsafe, o.hasSideEffect, mark.Read(o.err).Unknown != mark.Known:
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
	switch v := value.(type) {
	case error:
		value = redact.Error(v)
	case string:
		value = redact.Text(v)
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
		Name: c.policy.Name, Attempt: c.attempt, Err: c.last.err, Delay: delay, Elapsed: c.began.elapsed(),
		Reason: c.last.reason, Hedges: c.hedges,
	}
}

// announceRetry tells the logger and OnRetry of the retry that follows wait.
func (c *call) announceRetry(wait time.Duration) {
	if c.policy.logs() {
		c.logRetry(wait)
	}
	if c.policy.OnRetry != nil {
		c.policy.OnRetry(c.ctx, c.event(wait))
	}
}

// announceEnd tells the logger and OnDone how the call ended.
func (c *call) announceEnd() {
	if c.policy.logs() && c.attempt > 0 { // the log has a record for each attempt
		c.logEnd()
	}
	if c.policy.OnDone != nil {
		c.policy.OnDone(c.ctx, c.event(0))
	}
}
