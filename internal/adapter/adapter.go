// Package adapter holds what the SQL, HTTP and gRPC adapters share.
package adapter

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/retry"
)

// Defaults are the settings that an adapter gives to a policy's zero fields.
type Defaults retry.Policy

// Fill returns p with d's Attempts, If, Backoff and MaxRetryAfter where its own are
// zero. With MaxElapsed, Attempts stays zero, which is unlimited.
func (d Defaults) Fill(p retry.Policy) retry.Policy {
	p.MaxRetryAfter = cmp.Or(p.MaxRetryAfter, d.MaxRetryAfter)
	if p.Attempts == 0 && p.MaxElapsed == 0 {
		p.Attempts = d.Attempts
		for _, rule := range p.Rules {
			p.Attempts = max(p.Attempts, rule.Attempts)
		}
	}
	if p.If == nil {
		p.If = d.If
	}
	switch own := p.Backoff.(type) {
	case nil:
		p.Backoff = d.Backoff
	case retry.Exponential:
		d.fillBackoff(&p, own)
	case *retry.Exponential:
		if own != nil {
			d.fillBackoff(&p, *own)
		}
	}
	return p
}

// fillBackoff gives d's Base and Max to p's backoff, own, where it has none.
func (d Defaults) fillBackoff(p *retry.Policy, own retry.Exponential) {
	usual, _ := d.Backoff.(retry.Exponential)
	filled := own
	filled.Base = cmp.Or(own.Base, usual.Base)
	filled.Max = cmp.Or(own.Max, usual.Max)
	if filled != own {
		p.Backoff = filled
	}
}

// NetworkFault is [retry.Transient] for a caller that was due an answer, to
// whom a plain EOF is a cut connection too.
func NetworkFault(err error) bool {
	return retry.Transient(err) || errtree.Is(err, io.EOF)
}

// Known returns a matcher for what any of ms matches, unless its outcome is unknown.
func Known(ms ...retry.Matcher) retry.Matcher {
	return retry.All(retry.Any(ms...), func(err error) bool { return mark.Read(err).Unknown == mark.Known })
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
		several, one := errtree.Beneath(err)
		return one == nil && several == nil && match(err.Error())
	})
}

// IsBlankKey reports whether an idempotency key is empty, bare or in the quotes of
// the IETF's draft. It comes of a variable that was never set, and protects nothing.
func IsBlankKey(key string) bool {
	return strings.TrimFunc(key, func(r rune) bool { return r == '"' || unicode.IsSpace(r) }) == ""
}

// The signal by which a server says that it has retried already, as an HTTP
// header and as a gRPC trailer.
const (
	SignalHeader  = "Retries-Exhausted"
	SignalTrailer = "retries-exhausted"
)

// SettlesKey reports whether an HTTP status is the server's answer to a key. The other
// refusals may come of a gateway, or before the server has looked the key up.
func SettlesKey(status int) bool {
	switch status {
	case 307, 308, 401, 403, 408, 409, 429: // in numbers, so that retrysql does not link net/http
		return false
	}
	return status < 500
}
