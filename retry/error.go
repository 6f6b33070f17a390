package retry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/step"
)

// The reasons for giving up, found in [Error.Reason]. A context that ended
// gives its own error as the reason.
var (
	// ErrMaxAttempts says that the policy's or a rule's attempts are used.
	ErrMaxAttempts = errors.New("attempt limit")

	// ErrAlreadyRetried says that the server has retried already, so that more
	// attempts from here would only multiply the load. It comes of the signal that
	// retryhttp.Middleware and retrygrpc.UnaryServerInterceptor send.
	ErrAlreadyRetried = errors.New("the server has retried already")

	// ErrMaxElapsed says that MaxElapsed has passed, or would during a wait that the
	// error asked for.
	ErrMaxElapsed = errors.New("time limit")

	// ErrMaxRetryAfter says that the error asked for more than MaxRetryAfter.
	ErrMaxRetryAfter = errors.New("asked to wait too long")

	// ErrBudgetSpent says that the Budget had no retry left, or that retryhttp or
	// retrygrpc held the retries since the host was down.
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
	// however far out, retries an error that matches it, unless the error is
	// marked [Idempotent].
	ErrOutcomeUnknown error = outcomeUnknown{}

	// ErrInvalidPolicy is matched by the errors of [Policy.Validate].
	ErrInvalidPolicy = errors.New("invalid policy")
)

// Error is what a call returns when it gives up on an error that it would
// otherwise have retried. [errors.Is] and [errors.As] see through it to both
// the failure and the reason.
type Error struct {
	relay //nolint:unused // errtree.IsTimeout looks for its method

	Name     string  // the policy's
	Attempts int     // the attempts made; a hedged race is one, and so is a batch's round
	Reason   error   // ErrMaxAttempts or one of its group, or the context's or the Limiter's error
	Last     error   // the last attempt's failure
	Earlier  []error // at most the 9 failures before Last, oldest first

	// Elapsed is how long the call took. Under a policy with no log, hook or time
	// limit, DoValue, Run and Do start the clock only at the first failure.
	Elapsed time.Duration

	cause    error // the context's, if it ended with one of its own
	previous error // the failure before Last, if the context ended during Last
	doubt    error // errEarlierDoubt, if it applies

	exhaustion *step.Exhaustion
	advice     string        // what to change, if a default has ended the call
	wait       time.Duration // what the other copy of a hedged race asked for, if that is more than Last does
}

type relay = errtree.Relay //nolint:unused // see Error

const gaveUpText = ": gave up after "

var errEarlierDoubt = fmt.Errorf("%w for an earlier attempt", ErrOutcomeUnknown)

// withDoubt makes the error that ends a call match ErrOutcomeUnknown.
func withDoubt(err error) error {
	if found := readMarks(err); err == nil || found.doubt != noDoubt || found.facts.has(isNil) {
		return err
	}
	if given, ok := err.(*Error); ok {
		e := *given // it may be an inner loop's
		e.doubt = errEarlierDoubt
		return &e
	}
	return step.Explain(errEarlierDoubt, err)
}

// Error returns one line with the name, the count, the reason and the failure.
func (e *Error) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s%s%d attempt", prefix(e.Name), gaveUpText, e.Attempts)
	if e.Attempts != 1 {
		b.WriteByte('s')
	}
	fmt.Fprintf(&b, " (%v", e.Reason)
	if e.cause != nil {
		fmt.Fprintf(&b, ": %v", e.cause)
	}
	if e.advice != "" {
		fmt.Fprintf(&b, ": %s", e.advice)
	}
	fmt.Fprintf(&b, "): %v", e.Last)
	if e.previous != nil {
		fmt.Fprintf(&b, "; before that: %v", e.previous)
	}
	if e.doubt != nil {
		fmt.Fprintf(&b, "; %v", e.doubt)
	}
	return oneLine.Replace(b.String())
}

var oneLine = strings.NewReplacer("\r\n", "; ", "\n", "; ", "\r", "; ")

// Unwrap yields Last, Reason and, if the context ended, its cause. If it ended
// during the last attempt, Unwrap also yields the failure before that one, so
// that a deadline never hides the real trouble. It does not yield Earlier, but it
// yields [ErrOutcomeUnknown] if an [Idempotent] attempt left a doubt.
func (e *Error) Unwrap() []error {
	last := e.Last
	if e.wait > 0 {
		last = After(e.wait, last)
	}
	all := []error{last, e.Reason, e.cause, e.previous, e.doubt}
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

// outcomeUnknown has a type of its own, which the loop can test for faster than for a value.
type outcomeUnknown struct{}

func (outcomeUnknown) Error() string { return "outcome unknown" }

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
