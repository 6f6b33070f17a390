package retryhttp

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/step"
)

// This file hands a request to Base.

// stockTransport is http.DefaultTransport before the program could put a Transport in its place.
var stockTransport = http.DefaultTransport

// viaDefault is a context key. It says that a Transport has given the request to a
// DefaultTransport which is not net/http's own, and so may lead back to it.
type viaDefault struct{ *Transport }

// defaultBase returns what is to send req in place of a nil Base, and the request to give it.
func (t *Transport) defaultBase(req *http.Request) (http.RoundTripper, *http.Request) {
	if base, certain := t.certainBase(); certain {
		return base, req
	}
	return http.DefaultTransport, req.WithContext(context.WithValue(req.Context(), viaDefault{t}, true))
}

// certainBase returns false if DefaultTransport is to be used, but may lead back to t.
func (t *Transport) certainBase() (base http.RoundTripper, certain bool) {
	if t.Base != nil {
		return t.Base, true
	}
	switch usual := http.DefaultTransport.(type) {
	case *http.Transport:
		return usual, true
	case *Transport:
		if usual.Base != nil {
			return usual, true
		}
		return stockTransport, true
	}
	return stockTransport, false
}

// isBackFromDefault reports whether t has sent req itself.
func (t *Transport) isBackFromDefault(req *http.Request) bool {
	return req.Context().Value(viaDefault{t}) != nil
}

// Over HTTP/1, net/http lends a connection to the next request as soon as a
// response with no body has come. If the first request is cancelled just then, as
// a hedged call's loser may be, the next one fails with that cancel's error.
var errOthersCancel = fmt.Errorf("retryhttp: another request's cancel closed the connection: %w", net.ErrClosed)

// roundTrip is Base's, with the leeway that http.Client gives a RoundTripper. It returns
// a response or an error, never both. What Base sends on its own, such as a request for
// a token, is not noted for any loop, and stops none.
func (t *Transport) roundTrip(req *http.Request) (*http.Response, error) {
	base := t.Base
	given := req
	if base == nil {
		base, given = t.defaultBase(req)
	}
	if ctx, hidden := step.HideNotes(given.Context()); hidden {
		given = given.WithContext(ctx)
	}
	resp, err := base.RoundTrip(given)
	if err != nil || resp == nil {
		return nil, failureOf(base, req, err)
	}
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	if resp.Request == given {
		resp.Request = req
	}
	return resp, nil
}

// failureOf returns the error of a request to which base has given no response.
func failureOf(base http.RoundTripper, req *http.Request, err error) error {
	switch {
	case err == nil:
		return fmt.Errorf("retryhttp: %T returned neither a response nor an error", base)
	case err == context.Canceled && req.Context().Err() == nil:
		return step.Explain(errOthersCancel, err)
	case errtree.Holds(err, func(*url.Error) bool { return true }):
		return &sideError{Report: mark.Report(mark.Harmless), error: err}
	}
	return err
}

// A sideError is the failure of a request that Base has made through a client of its own.
type sideError struct {
	errtree.Relay
	mark.Report
	error
}

func (e *sideError) Unwrap() error { return e.error }

// Timeout is for url.Error, which asks only its direct cause.
func (e *sideError) Timeout() bool { return errtree.IsTimeout(e.error) }
