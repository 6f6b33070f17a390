package retryhttp

// This file tells a loop around the client whether a write may have been applied. It notes
// that on the request's context. It leaves it on the error and the response too, for a
// request that was not given its attempt's context.

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/step"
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

// beginNote is for a request that is unsafe to repeat. It returns nil if there is no loop above it.
func (x *exchange) beginNote() *step.Note {
	return step.BeginNote(x.req.Context(), mark.UnsafeWrite, func() string {
		var shown url.URL // without a password or a query
		if u := x.req.URL; u != nil {
			shown = url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}
		}
		return cmp.Or(x.req.Method, http.MethodGet) + " " + shown.String()
	})
}

// endNote tells the loops above what has come of the request. note and resp may be nil.
func (x *exchange) endNote(note *step.Note, resp *http.Response) {
	note.End(x.maybeApplied.Load())
	if !x.keyed {
		return
	}
	key, _ := keyIn(x.req.Header, 1)
	switch {
	case resp != nil && adapter.SettlesKey(resp.StatusCode):
		step.NoteKeySettled(x.req.Context(), key, isWrite(x.req) && resp.StatusCode < http.StatusBadRequest)
	case x.isKeyMaybeApplied(resp):
		step.NoteKeyMaybeApplied(x.req.Context(), key)
	}
}

// isKeyMaybeApplied reports whether the call ends without knowing if a keyed write was
// applied. resp may be nil.
func (x *exchange) isKeyMaybeApplied(resp *http.Response) bool {
	return x.keyed && x.idempotent && isWrite(x.req) && x.maybeApplied.Load() && (resp == nil || !adapter.SettlesKey(resp.StatusCode))
}

// markError returns the error of a call that has no response.
func (x *exchange) markError(err error) error {
	switch {
	case followsWrite(x.req, x.isUnsafe):
		return &mark.WriteError{Flag: mark.UnsafeWrite, Spelled: true, Err: err}
	case errtree.IsNil(err), mark.Read(err).Unknown != mark.Known: // which speak for themselves
		return err
	}
	if x.isKeyMaybeApplied(nil) {
		err = step.Explain(step.ErrKeyMaybeApplied, err)
	}
	if isPostOrPatch(x.req) || x.req.Response != nil { // or the loop would take it for a plain client's
		return &mark.WriteError{Flag: mark.SafeWrite, Spelled: ctxend.Err(x.req.Context()) != nil, Err: err}
	}
	return err
}

// markResponse leaves on resp what CheckStatus and a reader of its body cannot see.
// err is the call's error, or nil.
func (x *exchange) markResponse(resp *http.Response, err error) {
	if resp.Request == nil && resp.StatusCode/100 == 3 { // for followsWrite
		resp.Request = x.req
	}
	isUnsafe := (!x.idempotent && x.maybeApplied.Load()) || followsWrite(x.req, x.isUnsafe)
	if isUnsafe && resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols {
		x.writeBody.ReadCloser = resp.Body
		resp.Body = &x.writeBody
	}
	if err == nil {
		return
	}

	j := judgement{write: mark.SafeWrite, keyMaybeApplied: x.isKeyMaybeApplied(resp)}
	if isUnsafe {
		j.write = mark.UnsafeWrite
	}
	j.gaveUp, _ = err.(*retry.Error)
	if status, ok := errors.AsType[*StatusError](err); ok {
		j.stillRunning = status.stillRunning
	}
	req := cmp.Or(resp.Request, x.req)
	resp.Request = req.WithContext(context.WithValue(req.Context(), judgementOf{resp}, j))
}

// A writeBody is the reply to a write that must not be repeated, even if it breaks.
type writeBody struct{ io.ReadCloser }

func (b *writeBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		err = &mark.WriteError{Flag: mark.UnsafeWrite, Spelled: true, Err: err}
	}
	return n, err
}
