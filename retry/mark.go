package retry

import (
	"time"

	"github.com/retrykit/retrykit/internal/mark"
)

// Permanent marks err as final: the nearest loop returns it without a retry.
// It keeps err's message and tree, and gives nil for nil.
//
// The mark may be wrapped or joined, and stops only that one loop: a loop further
// out is free to retry the error. If fn returns Permanent(err) as it is, the
// caller gets err itself.
func Permanent(err error) error { return mark.With(mark.Permanent, err) }

// Progress says that the attempt did useful work before it failed with err:
// bytes arrived, or a connection lived for an hour. Limits and backoffs start
// afresh with this as failure 1, and MaxElapsed from this attempt's end, while
// reported attempt numbers keep rising. It does not make err retryable, and its
// retry still costs budget. For a long-lived consumer use [Stream], whose retries
// after progress cost no budget.
//
// Like [Permanent], it keeps err's message and tree, gives nil for nil, is
// found anywhere in the tree and acts on the nearest loop only.
func Progress(err error) error { return mark.With(mark.Progress, err) }

// Idempotent says that the attempt which failed with err does no harm if it is made
// twice. It is [Policy.Idempotent] for one attempt and one loop.
//
// If err matches [ErrOutcomeUnknown], it is then retried whatever If says, within the
// policy's rules, limits and budget. Any other error is left to the policy, even if the
// attempt has sent a write. [Permanent] still wins, and so does an unknown outcome that
// is joined beside the mark, or that a wrapper above it reports through an Is method.
//
// If such an attempt may have been applied, and the call later ends in any error, that
// error matches ErrOutcomeUnknown too. Only a success settles it.
//
// Like Permanent, it keeps err's message and tree, gives nil for nil, is found
// anywhere in the tree and acts on the nearest loop only.
func Idempotent(err error) error { return mark.With(mark.Idempotent, err) }

// After asks for a wait of d before err is retried, as does any error in the
// tree with a method RetryAfter() time.Duration. It keeps err's message and
// tree, gives nil for nil, and does not make err retryable.
//
// The loop waits d and up to a tenth more, or the backoff if that is longer.
// The extra is dropped where it would pass MaxElapsed or the deadline. If err
// already asks for a wait, d replaces it, so After(0, err) clears one. Among
// joined errors the longest wait wins.
func After(d time.Duration, err error) error { return mark.After(d, err) }
