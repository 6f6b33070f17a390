// Package step holds what an adapter tells the loop beyond the public marks.
// Package retry imports it, so it does not import retry.
//
// The loop acts on a marker, such as a [Veto], only where an attempt returns it
// unwrapped, or one directly inside another, and passes on only what is in it.
package step

import (
	"errors"
	"io"

	"github.com/retrykit/retrykit/internal/overload"
)

// A Marker is one of the errors that the loop takes off an attempt's own.
type Marker interface{ marker() }

func (*Veto) marker()              {}
func (*AlreadyRetried) marker()    {}
func (*Cleanup) marker()           {}
func (*FromHost) marker()          {}
func (*FailedTransaction) marker() {}

// A Veto is a failure that is not safe to retry.
//
// If the policy would have retried Err, the call ends with Why before Err's
// message and earns no budget, so that unsafe calls cannot refill a budget in an
// outage. Such a failure does not win a hedged race. Otherwise Err is an ordinary
// final error.
type Veto struct {
	Why error // may be nil
	Err error

	// Shed says that the server turned the request away, which is no answer to it. So
	// it does not win a race even if the policy would not have retried it.
	Shed bool
}

func (v *Veto) Error() string { return v.Err.Error() }

// AlreadyRetried is a failure that came with the server's signal that it has used
// its own retries.
type AlreadyRetried struct{ Err error }

func (a *AlreadyRetried) Error() string { return a.Err.Error() }

// Cleanup is a failure that has left something open for the caller, such as a
// response. If there is to be a retry, the loop calls BeforeRetry ahead of OnRetry,
// and its time counts towards the wait.
type Cleanup struct {
	Err         error
	BeforeRetry func()

	// Park, unless nil, frees what other calls may need while the retry is held, and
	// keeps the rest for the caller. It reports false if it cannot do both.
	Park func() bool
}

func (c *Cleanup) Error() string { return c.Err.Error() }

// FromHost is a failure whose retry is held while its host is down.
type FromHost struct {
	Err       error
	Call      *overload.Call
	Throttled bool // it is a 429 or the like, which is never held
}

func (f *FromHost) Error() string { return f.Err.Error() }

// AlreadyOpen is a reader's first source, where an earlier call under the same
// policy has opened it. If it never breaks, the reader earns no budget and tells
// no hook, since that call has done both.
type AlreadyOpen struct{ io.ReadCloser }

// ErrSuperseded is the cause with which a hedged copy's context ends, if the copy
// has failed while the other still runs. Its value will not be returned, so what
// that holds can be freed for the other copy.
var ErrSuperseded = errors.New("retry: the other copy decides this attempt")
