// Package adapter holds what the SQL, HTTP and gRPC adapters share.
package adapter

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// Defaults are the settings that an adapter gives to a policy's zero fields.
type Defaults retry.Policy

// Fill gives d's Attempts, If, Backoff and MaxRetryAfter to p where its own
// are zero. With MaxElapsed, Attempts stays zero, which is unlimited.
func (d *Defaults) Fill(p *retry.Policy) {
	p.MaxRetryAfter = cmp.Or(p.MaxRetryAfter, d.MaxRetryAfter)
	if p.Attempts == 0 && p.MaxElapsed == 0 {
		p.Attempts = d.Attempts
	}
	if p.If == nil {
		p.If = d.If
	}
	if p.Backoff == nil {
		p.Backoff = d.Backoff
	}
}

// NetworkFault is [retry.Transient] for a caller that was due an answer, to
// whom a plain EOF is a cut connection too.
func NetworkFault(err error) bool {
	return retry.Transient(err) || errors.Is(err, io.EOF)
}

// Known returns a matcher for what any of ms matches, unless its outcome is unknown.
func Known(ms ...retry.Matcher) retry.Matcher {
	return retry.All(retry.Any(ms...), retry.Not(retry.Is(retry.ErrOutcomeUnknown)))
}

// Message matches an error whose tree holds a leaf with exactly one of these
// messages. It is for sentinels that are private, or that we must not import.
func Message(messages ...string) retry.Matcher {
	return Text(func(message string) bool { return slices.Contains(messages, message) })
}

// Text matches an error whose tree holds a leaf with a message that match
// accepts. It builds no wrapper's message, which would repeat all those beneath.
func Text(match func(message string) bool) retry.Matcher {
	return retry.Where(func(err error) bool {
		_, joins := err.(interface{ Unwrap() []error })
		return !joins && errors.Unwrap(err) == nil && match(err.Error())
	})
}

// Explain returns err with a note before its message. It matches both.
func Explain(note, err error) error {
	return &step.Explained{Why: note, Err: err, IsTimeout: IsTimeout(err)}
}

// IsTimeout reports whether there is a timeout anywhere in err's tree.
func IsTimeout(err error) bool { return (&retry.Error{Last: err}).Timeout() }

// The signal by which a server says that it has retried already, as an HTTP
// header and as a gRPC trailer.
const (
	SignalHeader  = "Retries-Exhausted"
	SignalTrailer = "retries-exhausted"
)
