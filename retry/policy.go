package retry

import (
	"context"
	"log/slog"
	"math"
	"time"
)

// Unlimited as [Policy.Attempts] leaves it to the context, MaxElapsed or the
// error to end a call.
const Unlimited int = math.MaxInt

const (
	defaultAttempts      = 10
	defaultMaxRetryAfter = time.Minute
)

// Policy says which errors are retried, how often, and after how long.
//
// It is a plain value that any number of goroutines may share. The zero value
// makes up to 10 attempts on any error, with the waits of [Exponential].
type Policy struct {
	// Name appears in errors, logs and metrics. It may be empty.
	Name string

	// Attempts counts the first try too, so 1 means no retry. Zero means 10, or
	// the highest of the rules' limits if that is more, or Unlimited if MaxElapsed
	// is set.
	Attempts int

	// If picks the errors that are retried. Nil means all. In an adapter, If replaces
	// the default; to add to that, use Any. It is not asked about an error that is
	// Permanent or whose outcome is unknown. It cannot make a loop repeat an attempt
	// that is unsafe to repeat: see the package's documentation.
	If Matcher

	// Idempotent says that fn does no harm if it runs twice. The call then retries a
	// write that may have been applied, and an unknown outcome, as if each were marked
	// with the function Idempotent. Nothing it does stops a loop further out. If still
	// picks among the other errors.
	//
	// retryhttp and retrygrpc judge each request by their own Idempotent, and ignore this field.
	Idempotent bool

	// Backoff gives the wait after each failure. Nil means Exponential{}.
	Backoff Backoff

	// Rules give particular errors a limit or a backoff of their own. The first
	// rule that matches applies. A rule cannot retry an error that If refused.
	Rules []Rule

	// AttemptTimeout is the deadline of each attempt's context. That context
	// ends when fn returns, so fn must not return a value that still needs it, such
	// as rows. The exception is an *http.Response that DoValue, Do or Until returns,
	// whose body is readable until it is closed. Zero means no timeout. In Stream and
	// NewReader it is the longest that the source may be silent.
	AttemptTimeout time.Duration

	// MaxElapsed is how long after the call began an attempt may still start.
	// A backoff that would pass it is cut short, so that the last attempt starts at
	// the limit. It never interrupts an attempt, and in Stream and NewReader the
	// consumer's time does not count. Zero means no limit.
	MaxElapsed time.Duration

	// MaxRetryAfter makes the call give up when an error asks for a longer
	// wait (see After). It does not cap Backoff. Zero means one minute, or no limit
	// if the call has a deadline, MaxElapsed or Unlimited attempts.
	MaxRetryAfter time.Duration

	// Host holds retries while the server is down, so that an outage adds no load. Nil
	// means no holding in a plain call, and the adapter's own memory of hosts in retryhttp
	// and retrygrpc.
	Host *Host

	// Budget limits the retries of all the calls that share it. Nil means none. It takes
	// the place of holding retries to a host that is down. retryriver ignores Budget and
	// Host, since a retry that they refused would be a lost job.
	Budget *Budget

	// Limiter, unless nil, paces the attempts. A *rate.Limiter of golang.org/x/time
	// is one. Every send waits its turn: the first attempt, each retry after its
	// backoff, each call of a batch, and a hedged copy. Wait gets the caller's
	// context, and its time is outside AttemptTimeout. A retry's wait ends at MaxElapsed.
	// Its error ends the call, but for a hedged copy, which only does not start.
	Limiter interface{ Wait(context.Context) error }

	// Logger gets one record per attempt, with the keys name, attempt, error, delay and
	// elapsed, and one more if the call gives up during a wait. A URL in an error is cut
	// to its scheme and host. Nil, or a Logger with no handler, means silence.
	//
	//   - Warn: giving up, unless on a cancel; an unknown outcome; a failure that was
	//     not safe to retry; a retry once failures have lasted 1, 2, 4... minutes.
	//   - Info: any other retry, any other ending after one, and a cancel.
	//   - Debug: the rest, and a value that Until does not want yet.
	Logger *slog.Logger

	// OnRetry, unless nil, is called before each retry's wait. Its own time counts
	// towards the wait. For a retry that Host holds, it is called only if that retry is
	// sent, after the wait and with a Delay of 0.
	OnRetry func(context.Context, Event)

	// OnDone, unless nil, is called at the end of each call that does not panic,
	// with the error that the call returns.
	OnDone func(context.Context, Event)
}

// Rule sets the limit and the backoff for one kind of error.
type Rule struct {
	// If picks the errors of this kind. Nil means all.
	If Matcher

	// Attempts makes the call give up at this many failures of this kind.
	// Policy.Attempts still bounds the total. Zero means no limit of its own.
	Attempts int

	// Backoff counts only the failures of this kind. Nil shares the policy's
	// backoff, and its count.
	Backoff Backoff
}
