package retry

import (
	"fmt"
	"log/slog"

	"github.com/retrykit/retrykit/internal/redact"
)

// LogValue gives slog a group with the keys message, attempts, elapsed and, if there
// were any, earlier. A URL in a failure is cut to its scheme and host.
func (e *Error) LogValue() slog.Value {
	attrs := []slog.Attr{
		slog.String("message", redact.Message(e)),
		slog.Int("attempts", e.Attempts),
		slog.Duration("elapsed", e.Elapsed),
	}
	if len(e.Earlier) > 0 {
		earlier := make([]string, len(e.Earlier))
		for i, err := range e.Earlier {
			earlier[i] = redact.Message(err)
		}
		attrs = append(attrs, slog.Any("earlier", earlier))
	}
	return slog.GroupValue(attrs...)
}

// Format prints the message. Under %+v it adds a line for Elapsed, and one for each
// of Earlier.
func (e *Error) Format(f fmt.State, verb rune) {
	if verb != 'v' || !f.Flag('+') {
		_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), e.Error())
		return
	}
	_, _ = fmt.Fprintf(f, "%s\n\telapsed: %v", e.Error(), e.Elapsed)
	for _, err := range e.Earlier {
		_, _ = fmt.Fprintf(f, "\n\tearlier: %s", oneLine.Replace(fmt.Sprint(err)))
	}
}
