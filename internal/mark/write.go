package mark

import (
	"net/url"
	"strings"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/neterr"
)

// This file tells from an error that an HTTP write may have been applied. That is all
// there is to go by for a plain client, and for a request that was not given its
// attempt's context.

// A WriteError is Err, with what a Transport knows of its request.
type WriteError struct {
	errtree.Relay
	Flag Flags // SafeWrite or UnsafeWrite
	Err  error

	// Spelled puts the flag in the message, which is all that http.Client.Timeout keeps of an error.
	Spelled bool
}

// What a message says for each Flag of a WriteError.
const (
	UnsafeWriteText = "the request is not idempotent and may have been sent"
	safeWriteText   = "the request is safe to send again"
)

func (e *WriteError) Error() string {
	switch {
	case !e.Spelled:
		return e.Err.Error()
	case e.Flag == UnsafeWrite:
		return "retryhttp: " + UnsafeWriteText + ": " + e.Err.Error()
	}
	return "retryhttp: " + safeWriteText + ": " + e.Err.Error()
}

func (e *WriteError) Unwrap() error { return e.Err }

// Timeout is for url.Error, which asks only its direct cause.
func (e *WriteError) Timeout() bool { return errtree.IsTimeout(e.Err) }

// underRequest returns what m becomes with the error of a request above it. Another
// request's error beneath that is of one that the client sent on its own, as for a token.
func (m Marks) underRequest(e *url.Error) Marks {
	isWrite := strings.EqualFold(e.Op, "POST") || strings.EqualFold(e.Op, "PATCH")
	holdsAnother := m.Flags.Has(ofRequest)
	isJudged := !holdsAnother && m.Flags.Has(SafeWrite|UnsafeWrite)
	switch {
	case !isWrite && holdsAnother:
		m = m.Under(Harmless)
	case isWrite && !isJudged && !neterr.BeforeSending(e.Err):
		m.Flags |= PlainWrite
	}
	m.Flags |= ofRequest
	return m
}

// writeInClientTimeout reads a Transport's word from the error of http.Client.Timeout.
func writeInClientTimeout(err error) Flags {
	if packageOf(err) != "net/http" {
		return 0
	}
	switch message := err.Error(); {
	case strings.Contains(message, UnsafeWriteText):
		return UnsafeWrite
	case strings.Contains(message, safeWriteText):
		return SafeWrite
	}
	return 0
}
