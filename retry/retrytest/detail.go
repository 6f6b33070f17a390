package retrytest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retrykit/retrykit/internal/errtree"
)

// This file words a finding for a reader who has not seen the documentation.

var cures = map[string]string{
	duplicate: "Send the same idempotency key with every attempt, to a server that honours it. " +
		"Or do not repeat a write once it may have been applied, and keep it out of work that is repeated.",
	badBody:    "Make a new request, with a new reader of the body, for each attempt.",
	swallowed:  "Return the last error when the attempts run out. Check the status, and the error of reading the reply.",
	retryAfter: "Wait at least as long as the server asks, in Retry-After or gRPC's pushback, or give up.",
	backoff:    "Wait between attempts, longer each time and with jitter.",
	endless:    "Limit the attempts or the time, and pass the context to each call. Unlock a mutex before a wait, and on every return.",
	pastCancel: "Wait in a select with ctx.Done(), and not in time.Sleep. Pass the context to each call.",
	leak:       "Close each response's body and each set of rows, and roll each transaction back, before a retry too.",
	panics:     "Check the error before you use the value that came with it.",
}

func (j *judge) detail(verdict string, p problem) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s %s. %s.\n", j.target.name, j.fault.story, p.what)
	for _, line := range j.timeline(p.call) {
		b.WriteString("    " + line + "\n")
	}
	fmt.Fprintf(&b, "Usual cure: %s\nIf this is intended: stage.Allow(%q, %q)", cures[verdict], verdict, p.call)
	return b.String()
}

const mostLines = 12

// timeline returns a line for each send, or for those that matter most if there are many.
func (j *judge) timeline(culprit string) (lines []string) {
	shown := j.sends
	if len(shown) > mostLines {
		shown = slices.DeleteFunc(slices.Clone(shown), func(s *send) bool {
			return s.name != j.faulted.name && !strings.HasPrefix(culprit, s.name)
		})
		from := max(slices.Index(shown, j.faulted)-mostLines/4, 0)
		shown = shown[from:min(from+mostLines, len(shown))]
	}
	cancelled := fmt.Sprintf("%9s  the context was cancelled", offset(j.cancelledAt))
	isCancelShown := !j.isCancelled
	for _, s := range shown {
		if !isCancelShown && s.at >= j.cancelledAt {
			lines = append(lines, cancelled)
			isCancelShown = true
		}
		lines = append(lines, fmt.Sprintf("%9s  %s: %s", offset(s.at), s.name, s.outcome()))
	}
	if left := len(j.sends) - len(shown); left > 0 {
		lines = append(lines, fmt.Sprintf("%9s  (%d other sends)", "", left))
	}
	if !isCancelShown {
		lines = append(lines, cancelled)
	}
	switch {
	case !j.hasReturned || j.panicked != "":
	case j.err == nil:
		lines = append(lines, fmt.Sprintf("%9s  the scenario returned a nil error", offset(j.endedAt)))
	default:
		lines = append(lines, fmt.Sprintf("%9s  the scenario returned the error %.200q", offset(j.endedAt), errtree.Message(j.err)))
	}
	return lines
}

func offset(d time.Duration) string { return "+" + d.Round(time.Millisecond).String() }

var effectTexts = [...]string{
	refused: "refused", lost: "the reply was lost", cut: "the connection was cut", unavailable: "unavailable",
	throttled: "throttled", gatewayTimeout: "a gateway timed out", hung: "no reply", conflict: "a conflict",
}

func (s *send) outcome() string {
	var parts []string
	if s.protocol != overSQL && s.bodySize > 0 {
		parts = append(parts, fmt.Sprint(s.bodySize, " bytes"))
	}
	if s.idempotencyKey() != "" {
		parts = append(parts, fmt.Sprintf("key %.12q", s.idempotencyKey()))
	}
	if s.isWrite && s.applied {
		parts = append(parts, "applied")
	}
	switch {
	case s.effect != unharmed:
		parts = append(parts, effectTexts[s.effect])
	case s.description != "":
		parts = append(parts, s.description)
	case !s.handled:
		parts = append(parts, "not handled")
	case s.protocol == overHTTP:
		parts = append(parts, fmt.Sprint("status ", s.status))
	case s.protocol == overGRPC:
		parts = append(parts, fmt.Sprint("code ", s.status))
	}
	return strings.Join(parts, ", ")
}

func times(n int) string {
	switch n {
	case 1:
		return "once"
	case 2:
		return "twice"
	}
	return fmt.Sprint(n, " times")
}
