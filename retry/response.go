package retry

// This file looks after an *http.Response that an attempt returns: it closes one that the
// loop drops, and keeps the last readable. It knows the type by its methods and its name,
// so that a program without net/http does not link it.

import (
	"context"
	"io"
	"net/url"
	"reflect"
	"time"

	"github.com/retrykit/retrykit/internal/step"
)

type response interface {
	ProtoAtLeast(major, minor int) bool
	Location() (*url.URL, error)
}

// mayBeResponse reports whether T is a response, or an interface.
func mayBeResponse[T any]() bool {
	var zero T
	switch any(zero).(type) {
	case nil, response:
		return true
	}
	return false
}

// closing returns an attempt's error, marked so that a retry closes v if that is a response.
func closing[T any](v T, err error) error {
	if err == nil {
		return nil
	}
	closeBody := closerOf(v)
	if closeBody == nil {
		return err
	}
	failure := step.FailureOf(err)
	failure.BeforeRetry = closeBody
	return failure
}

// drop closes v, if it is a response.
func drop[T any](v T) {
	if closeBody := closerOf(v); closeBody != nil {
		closeBody()
	}
}

// closerOf returns nil unless v is a response with a body.
func closerOf[T any](v T) func() {
	if body := bodyOf(v); body != nil && *body != nil {
		closer := *body
		return func() { _ = closer.Close() }
	}
	return nil
}

// bodyOf returns the field Body of v, or nil if v is no *http.Response.
func bodyOf[T any](v T) *io.ReadCloser {
	if _, ok := any(v).(response); !ok {
		return nil
	}
	resp := reflect.Indirect(reflect.ValueOf(v))
	if !resp.CanAddr() || resp.Type().PkgPath() != "net/http" {
		return nil
	}
	body, _ := reflect.TypeAssert[*io.ReadCloser](resp.FieldByName("Body").Addr())
	return body
}

// A responseContext is that of an attempt with a timeout, whose value may be a response.
type responseContext struct {
	*step.Scope
	deadline time.Time
	outlives bool // a response's body ends it, and the attempt's end does not
}

func withResponseDeadline(parent context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	ctx := &responseContext{Scope: step.NewScope(parent, max(time.Until(deadline), 1)), deadline: deadline}
	if earlier, ok := parent.Deadline(); ok && earlier.Before(deadline) {
		ctx.deadline = earlier
	}
	return ctx, func() {
		if !ctx.outlives {
			ctx.Close()
		}
	}
}

func (c *responseContext) Deadline() (time.Time, bool) { return c.deadline, true }

// outliveAttempt keeps v's body readable until it is closed, if v is a response.
func outliveAttempt[T any](attempt context.Context, v T) {
	ctx, ok := attempt.(*responseContext)
	if !ok {
		return
	}
	body := bodyOf(v)
	if body == nil || *body == nil || reflect.TypeOf(*body).Size() == 0 { // which is http.NoBody
		return
	}
	_ = ctx.Pause() // if it is too late, the body says so
	ctx.outlives = true
	*body = step.CloseWith(*body, ctx.Scope)
}
