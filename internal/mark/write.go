package mark

import (
	"net/url"
	"reflect"
	"strings"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/neterr"
)

// This file tells from an error that an HTTP write may have been applied.

// A WriteError is Err, with what a Transport knows of its request.
type WriteError struct {
	errtree.Relay
	Report // SafeWrite or UnsafeWrite
	Err    error
}

// http.Client.Timeout keeps nothing of an error but its message, so Read looks for these there.
const (
	UnsafeWriteText = "the request is not idempotent and may have been sent"
	GaveUpText      = ": gave up after "
)

func (e *WriteError) Error() string {
	if e.report() == UnsafeWrite {
		return "retryhttp: " + UnsafeWriteText + ": " + e.Err.Error()
	}
	return e.Err.Error()
}

func (e *WriteError) Unwrap() error { return e.Err }

// Timeout is for url.Error, which asks only its direct cause.
func (e *WriteError) Timeout() bool { return errtree.IsTimeout(e.Err) }

// plainClientsWrite returns PlainWrite for a POST or a PATCH that may have been
// sent. The flags beneath e show whether a Transport has judged it already.
func plainClientsWrite(e *url.Error, beneath Flags) Flags {
	isWrite := strings.EqualFold(e.Op, "POST") || strings.EqualFold(e.Op, "PATCH")
	if !isWrite || beneath.Has(SafeWrite|UnsafeWrite|GaveUp) || neterr.FromConnecting(e.Err) {
		return 0
	}
	return PlainWrite
}

// writeInClientTimeout reads a Transport's verdict from the error of
// http.Client.Timeout, which has the message of the error that it replaces.
func writeInClientTimeout(err error) Flags {
	if t := reflect.TypeOf(err); t.Kind() != reflect.Pointer || t.Elem().PkgPath() != "net/http" {
		return 0
	}
	switch message := err.Error(); {
	case strings.Contains(message, UnsafeWriteText):
		return UnsafeWrite
	case strings.Contains(message, GaveUpText):
		return SafeWrite
	}
	return 0
}
