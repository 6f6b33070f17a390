package retryhttp

// This file tells a loop around the client whether a write may have been applied.

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/retry"
)

// plainWriteOf returns what a failure shows of a request that no Transport has seen.
func plainWriteOf(req *http.Request, status int) mark.Flags {
	isUnsafe := func(req *http.Request) bool { return isPostOrPatch(req) && !hasKey(req.Header) }
	if (leavesDoubt(status) && isUnsafe(req)) || followsWrite(req, isUnsafe) {
		return mark.PlainWrite
	}
	return 0
}

func leavesDoubt(status int) bool { return status == http.StatusRequestTimeout || status/100 == 5 }

// followsWrite reports whether req is the GET to which an unsafe request was sent
// on when it was done. Many servers say that with 302 in place of 303.
func followsWrite(req *http.Request, isUnsafe func(*http.Request) bool) bool {
	for redirect := req.Response; redirect != nil && redirect.Request != nil; redirect = redirect.Request.Response {
		done := redirect.StatusCode == http.StatusSeeOther || redirect.StatusCode == http.StatusFound
		if done && isUnsafe(redirect.Request) {
			return true
		}
	}
	return false
}

func (t *Transport) isUnsafe(req *http.Request) bool { return !t.isIdempotent(req) }

// markError returns the error of a call that has no response.
func (x *exchange) markError(err error) error {
	_, gaveUp := err.(*retry.Error)
	switch {
	case followsWrite(x.req, x.isUnsafe):
		return &mark.WriteError{Report: mark.Report(mark.UnsafeWrite), Err: err}
	case gaveUp, errtree.IsNil(err), errtree.Is(err, retry.ErrOutcomeUnknown): // which speak for themselves
		return err
	case isPostOrPatch(x.req), x.req.Response != nil: // or the loop would take it for a plain client's
		return &mark.WriteError{Report: mark.Report(mark.SafeWrite), Err: err}
	}
	return err
}

// markResponse leaves on resp what CheckStatus and a reader of its body cannot see.
// err is the call's error, or nil.
func (x *exchange) markResponse(resp *http.Response, err error) {
	if resp.Request == nil && resp.StatusCode/100 == 3 { // for followsWrite
		resp.Request = x.req
	}
	refused := resp.StatusCode/100 == 4 && !leavesDoubt(resp.StatusCode)
	mayBeApplied := (!x.idempotent && !refused) || followsWrite(x.req, x.isUnsafe)
	if mayBeApplied && resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols {
		x.writeBody.ReadCloser = resp.Body
		resp.Body = &x.writeBody
	}
	if err == nil {
		return
	}

	n := note{write: mark.SafeWrite}
	if mayBeApplied {
		n.write = mark.UnsafeWrite
	}
	n.gaveUp, _ = err.(*retry.Error)
	if status, ok := errors.AsType[*StatusError](err); ok {
		n.stillRunning = status.stillRunning
	}
	req := cmp.Or(resp.Request, x.req)
	resp.Request = req.WithContext(context.WithValue(req.Context(), noteOn{resp}, n))
}

// A writeBody is the reply to a write that must not be repeated, even if it breaks.
type writeBody struct{ io.ReadCloser }

func (b *writeBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		err = &mark.WriteError{Report: mark.Report(mark.UnsafeWrite), Err: err}
	}
	return n, err
}
