// Package step holds what an adapter and the loop tell each other, beyond the public
// marks. Package retry imports it, so it does not import retry.
package step

import (
	"errors"
	"io"

	"github.com/retrykit/retrykit/internal/overload"
)

// A Failure is an attempt's error, with what an adapter knows of it. The loop acts on
// one only where an attempt returns it unwrapped, and passes on only Err.
type Failure struct {
	Err error

	// Forbidden says that a retry is not safe. If the policy would have retried Err, the
	// call ends with Why before Err's message. It then earns no budget, so that unsafe
	// calls cannot refill one in an outage, and it does not win a hedged race. If the
	// policy would not, Err is an ordinary final error.
	Forbidden bool
	Why       error // may be nil

	// Shed says that the server turned a Forbidden request away, which is no answer to
	// it. So it does not win a race even if the policy would not have retried it.
	Shed bool

	// AlreadyRetried says that the server has signalled that it has used its own retries.
	AlreadyRetried bool

	// Settled says that Err proves that no earlier attempt was applied.
	Settled bool

	// BeforeRetry, unless nil, frees what the attempt has left open for the caller, such
	// as a response. The loop calls it ahead of OnRetry, and its time counts towards the wait.
	BeforeRetry func()

	// Park, unless nil, frees what other calls may need while the retry is held, and
	// keeps the rest for the caller. It reports false if it cannot do both.
	Park func() bool

	// Host, unless nil, holds the retry while the host is down. A failure that is
	// Throttled, as a 429 is, is never held.
	Host      *overload.Call
	Throttled bool

	// OwnTransaction says that the attempt had a transaction of its own, so that its
	// conflict ends no other, and its retry would repeat a commit under it.
	OwnTransaction bool

	// HarmlessTwice has an unknown outcome retried, as retry.Idempotent does. Unlike
	// that mark, it lifts no side effect.
	HarmlessTwice bool
}

func (f *Failure) Error() string { return f.Err.Error() }

// FailureOf returns a new Failure, with err and all that has been said of it.
func FailureOf(err error) *Failure {
	if said, ok := err.(*Failure); ok {
		copied := *said
		return &copied
	}
	return &Failure{Err: err}
}

// Forbid sets Forbidden and Why.
func (f *Failure) Forbid(why error) {
	f.Forbidden = true
	f.Why = why
}

// AlreadyOpen is a reader's first source, where an earlier call under the same
// policy has opened it. If it never breaks, the reader earns no budget and tells
// no hook, since that call has done both.
type AlreadyOpen struct{ io.ReadCloser }

// ErrSuperseded is the cause with which a hedged copy's context ends, if the copy
// has failed while the other still runs. Its value will not be returned, so what
// that holds can be freed for the other copy.
var ErrSuperseded = errors.New("retry: the other copy decides this attempt")
