// Package adapter holds what the SQL, HTTP and gRPC adapters share.
package adapter

import (
	"cmp"
	"errors"
	"io"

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

// Message matches an error whose tree holds one with exactly one of these
// messages. It is for sentinels that are private, or that we must not import.
func Message(messages ...string) retry.Matcher {
	return retry.Code(error.Error, messages...)
}

// Explain returns err with a note before its message. The tree is err's, and so
// is the answer to Timeout, which [net/url.Error] asks of its direct cause only.
func Explain(note, err error) error { return &explained{note, err} }

type explained struct{ note, err error }

func (e *explained) Error() string   { return e.note.Error() + ": " + e.err.Error() }
func (e *explained) Unwrap() []error { return []error{e.err, e.note} }
func (e *explained) Timeout() bool   { return (&retry.Error{Last: e.err}).Timeout() }
