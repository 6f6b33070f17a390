package testutil

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/retrykit/retrykit/retry"
)

// Recorder keeps what a policy's hooks and logger were told. Read it once the
// calls have returned.
type Recorder struct {
	Retries []retry.Event
	Done    []retry.Event

	mu  sync.Mutex
	log strings.Builder
}

// Record sets p's hooks and logger to those of a new Recorder.
func Record(p *retry.Policy) *Recorder {
	r := new(Recorder)
	p.OnRetry = r.appendTo(&r.Retries)
	p.OnDone = r.appendTo(&r.Done)
	p.Logger = slog.New(slog.NewTextHandler(&r.log, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	}))
	return r
}

func (r *Recorder) appendTo(events *[]retry.Event) func(context.Context, retry.Event) {
	return func(_ context.Context, e retry.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		*events = append(*events, e)
	}
}

// Log returns the log as text, without times.
func (r *Recorder) Log() string { return r.log.String() }

// Lines returns the log a record at a time.
func (r *Recorder) Lines() []string {
	return slices.Collect(strings.FieldsFuncSeq(r.Log(), func(c rune) bool { return c == '\n' }))
}

// Levels returns the level of each log record.
func (r *Recorder) Levels() []string {
	levels := r.Lines()
	for i, line := range levels {
		levels[i] = strings.TrimPrefix(strings.Fields(line)[0], "level=")
	}
	return levels
}
