package retry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/redact"
	"github.com/retrykit/retrykit/internal/step"
)

// The reasons for giving up, found in [Error.Reason] and [Event.Reason]. There are three
// others: the error of a context that has ended, the error of the policy's Limiter, and the
// database's conflict if that has ended the transaction around a batch.
var (
	// ErrMaxAttempts says that the policy's or a rule's attempts are used.
	ErrMaxAttempts = errors.New("attempt limit")

	// ErrAlreadyRetried says that the server has retried already, so that more
	// attempts from here would only multiply the load. A server says so by means of
	// retryhttp.Middleware or retrygrpc.UnaryServerInterceptor.
	ErrAlreadyRetried = errors.New("the server has retried already")

	// ErrMaxElapsed says that MaxElapsed has passed, or would during a wait that the
	// error asked for.
	ErrMaxElapsed = errors.New("time limit")

	// ErrMaxRetryAfter says that the error asked for more than MaxRetryAfter.
	ErrMaxRetryAfter = errors.New("asked to wait too long")

	// ErrBudgetSpent says that the Budget had no retry left, or that the retries
	// were held since the host was down: see [Host].
	ErrBudgetSpent = errors.New("retry budget spent")

	// ErrDeadlineTooNear says that the wait would have ended at or past the
	// context's deadline. It also matches [context.DeadlineExceeded].
	ErrDeadlineTooNear error = &timeoutError{"deadline too near", context.DeadlineExceeded}
)

var (
	// ErrAttemptTimeout is matched by the error of an attempt that failed at
	// or after its AttemptTimeout.
	ErrAttemptTimeout error = &timeoutError{message: "attempt timed out"}

	// ErrNotDone is the failure that [Until] makes of a value that is not done.
	ErrNotDone = errors.New("not done")

	// ErrOutcomeUnknown says that the operation may have taken effect. No loop,
	// however far out, retries an error that matches it, unless a repeat is known to do
	// no harm: the error is marked [Idempotent], the policy is [Policy.Idempotent], or
	// the write had an idempotency key.
	ErrOutcomeUnknown error = mark.ErrOutcomeUnknown

	// ErrInvalidPolicy is matched by the errors of [Policy.Validate].
	ErrInvalidPolicy = errors.New("invalid policy")
)

// Error is what a call returns when it gives up on an error that it would
// otherwise have retried. [errors.Is] and [errors.As] see through it to both
// the failure and the reason.
type Error struct {
	relay //nolint:unused // errtree.IsTimeout looks for its method
	report

	Name     string  // the policy's
	Attempts int     // the attempts made; a hedged race is one, and so is a batch's round
	Reason   error   // why it gave up
	Last     error   // the last attempt's failure
	Earlier  []error // at most the 9 failures before Last, oldest first

	// Elapsed is how long the call took. Under a policy with no log, hook or time
	// limit, DoValue, Run and Do start the clock only at the first failure.
	Elapsed time.Duration

	cause    error // the context's, if it ended with one of its own
	previous error // the failure before Last, if the context ended during Last
	unknown  error // why an earlier attempt may have been applied, if one may

	exhaustion *step.Exhaustion
	held       bool          // the last retry was
	advice     string        // what to change, if a default has ended the call
	wait       time.Duration // what the other copy of a hedged race asked for, if that is more than Last does
}

type relay = errtree.Relay //nolint:unused // see Error

type report = mark.Report

var errEarlierUnknown = fmt.Errorf("%w for an earlier attempt", ErrOutcomeUnknown)

// withUnknownOutcome adds why, which matches ErrOutcomeUnknown, to the error that ends a call.
func withUnknownOutcome(err, why error) error {
	if found := mark.Read(err); err == nil || found.Unknown != mark.Known || found.Flags.Has(mark.Nil) {
		return err
	}
	if given, ok := err.(*Error); ok {
		e := *given // it may be an inner loop's
		e.unknown = why
		return &e
	}
	return step.Explain(why, err)
}

// Error returns one line with the name, the count, the reason and the failure.
func (e *Error) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: gave up after %d attempt", prefix(e.Name), e.Attempts)
	if e.Attempts != 1 {
		b.WriteByte('s')
	}
	fmt.Fprintf(&b, " (%s): %v", strings.Join(e.reasons(), ": "), e.Last)
	if e.previous != nil {
		fmt.Fprintf(&b, "; before that: %v", e.previous)
	}
	if e.unknown != nil {
		fmt.Fprintf(&b, "; %v", e.unknown)
	}
	return oneLine.Replace(b.String())
}

// reasons returns the parts of a message that say why the call gave up.
func (e *Error) reasons() []string {
	reasons := []string{fmt.Sprint(e.Reason)}
	if e.cause != nil {
		reasons = append(reasons, fmt.Sprint(e.cause))
	}
	if e.held { // there is no budget to speak of
		reasons = slices.DeleteFunc(reasons, func(text string) bool { return text == ErrBudgetSpent.Error() })
		reasons = append(reasons, "the host is down, so retries were held")
	}
	if e.advice != "" {
		reasons = append(reasons, e.advice)
	}
	return reasons
}

var oneLine = strings.NewReplacer("\r\n", "; ", "\n", "; ", "\r", "; ")

// Unwrap yields Last, Reason and, if the context ended, its cause. If it ended
// during the last attempt, Unwrap also yields the failure before that one, so
// that a deadline never hides the real trouble. It does not yield Earlier, but it
// yields [ErrOutcomeUnknown] if an earlier attempt may have been applied.
func (e *Error) Unwrap() []error {
	last := e.Last
	if e.wait > 0 {
		last = After(e.wait, last)
	}
	all := []error{last, e.Reason, e.cause, e.previous, e.unknown}
	return slices.DeleteFunc(all, func(err error) bool { return err == nil })
}

// Timeout reports whether Last or Reason is a timeout. [ErrDeadlineTooNear] is
// one, and [ErrMaxElapsed] is not. [net/url.Error] asks this.
func (e *Error) Timeout() bool { return errtree.IsTimeout(e.Last) || errtree.IsTimeout(e.Reason) }

func prefix(name string) string {
	if name == "" {
		return "retry"
	}
	return "retry " + name
}

// timeoutError is a sentinel that counts as a timeout.
type timeoutError struct {
	message string
	also    error
}

func (e *timeoutError) Error() string { return e.message }
func (e *timeoutError) Unwrap() error { return e.also }
func (e *timeoutError) Timeout() bool { return true }

// lateError is the failure of an attempt that ran into its AttemptTimeout.
type lateError struct{ err error }

func (e *lateError) Error() string        { return ErrAttemptTimeout.Error() + ": " + e.err.Error() }
func (e *lateError) Unwrap() error        { return e.err }
func (e *lateError) Is(target error) bool { return target == ErrAttemptTimeout }
func (e *lateError) Timeout() bool        { return true }

// ownCause returns the cause of a context that ended with err, or nil if the
// cause is only err again.
func ownCause(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != err {
		return cause
	}
	return nil
}

// newError returns the error of giving up on o, which the failures in earlier preceded.
func (c *call) newError(reason error, o *outcome, earlier *history) *Error {
	e := &Error{
		Name: c.policy.Name, Attempts: c.attempt, Reason: reason, Last: o.err, Earlier: earlier.list(),
		Elapsed: c.began.elapsed(), cause: ownCause(c.ctx, reason), exhaustion: c.exhaustion(), wait: o.inheritedWait, held: c.held,
	}
	if c.held && e.cause == nil && reason != ErrBudgetSpent && !isContextsEnd(reason) {
		e.cause = ErrBudgetSpent
	}
	if reason == ErrMaxRetryAfter && c.policy.MaxRetryAfter == 0 {
		e.advice = "to wait over a minute, set Policy.MaxRetryAfter"
	}
	if o.reason != nil { // the context ended during the attempt
		e.previous = After(0, earlier.newest()) // its wait is over, and must not reach an outer loop
	}
	return e
}

// withCause returns err, which ctx ended with, and ctx's cause if that differs.
func withCause(ctx context.Context, err error) error {
	if cause := ownCause(ctx, err); cause != nil {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}

func isContextsEnd(reason error) bool {
	return reason == context.Canceled || reason == context.DeadlineExceeded
}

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

// history keeps the latest failures of a call, in flat memory.
type history struct {
	ring [9]error
	next int // the slot to fill, which holds the oldest failure or nil
}

func (h *history) add(err error) {
	h.ring[h.next] = err
	h.next++
	if h.next == len(h.ring) {
		h.next = 0
	}
}

// newest returns nil if there is none. h may be nil.
func (h *history) newest() error {
	if h == nil {
		return nil
	}
	return h.ring[(h.next+len(h.ring)-1)%len(h.ring)]
}

// list returns the failures, oldest first. h may be nil.
func (h *history) list() []error {
	if h == nil {
		return nil
	}
	var errs []error
	if h.ring[h.next] != nil {
		errs = append(errs, h.ring[h.next:]...)
	}
	return append(errs, h.ring[:h.next]...)
}
