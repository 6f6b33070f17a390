package retry

// This file closes an *http.Response that the loop drops. It knows the type by its
// methods and its name, so that a program without net/http does not link it.

import (
	"io"
	"net/url"
	"reflect"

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
	if _, ok := any(v).(response); !ok {
		return nil
	}
	resp := reflect.Indirect(reflect.ValueOf(v))
	if resp.Kind() != reflect.Struct || resp.Type().PkgPath() != "net/http" {
		return nil
	}
	body, ok := resp.FieldByName("Body").Interface().(io.Closer)
	if !ok {
		return nil
	}
	return func() { _ = body.Close() }
}
