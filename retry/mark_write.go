package retry

// This file tells from an error that an HTTP write may have been applied.

import (
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"strings"

	"github.com/retrykit/retrykit/internal/neterr"
	"github.com/retrykit/retrykit/internal/step"
)

// Why a loop does not repeat what it would otherwise have retried.
var (
	errUnsafeWrite = fmt.Errorf("retry: %w: the HTTP write may have been applied "+
		"(to repeat it, send an Idempotency-Key, or mark its error with retry.Idempotent)", ErrOutcomeUnknown)
	errPlainWrite = fmt.Errorf("retry: %w: the POST or PATCH may have been applied "+
		"(if it is safe to repeat, set Policy.If, or mark its error with retry.Idempotent)", ErrOutcomeUnknown)
	errPartlyDone = errors.New("retry: a batch in which an item succeeded is not repeated " +
		"(retry in the batch's own policy, or mark its error with retry.Idempotent)")
)

var writeFacts = [...]facts{
	step.SafeWrite:   safeWrite,
	step.PlainWrite:  plainWrite,
	step.UnsafeWrite: unsafeWrite,
}

// plainClientsWrite returns plainWrite for a POST or a PATCH that may have been
// sent. The facts beneath e show whether a Transport has judged it already.
func plainClientsWrite(e *url.Error, beneath facts) facts {
	isWrite := strings.EqualFold(e.Op, "POST") || strings.EqualFold(e.Op, "PATCH")
	if !isWrite || beneath.has(safeWrite|unsafeWrite|gaveUp) || neterr.FromConnecting(e.Err) {
		return 0
	}
	return plainWrite
}

// writeInClientTimeout reads a Transport's verdict from the error of
// http.Client.Timeout, which has the message of the error that it replaces.
func writeInClientTimeout(err error) facts {
	if t := reflect.TypeOf(err); t.Kind() != reflect.Pointer || t.Elem().PkgPath() != "net/http" {
		return 0
	}
	switch message := err.Error(); {
	case strings.Contains(message, step.UnsafeWriteText):
		return unsafeWrite
	case strings.Contains(message, gaveUpText):
		return safeWrite
	}
	return 0
}
