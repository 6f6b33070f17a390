// Package errtree walks an error's tree. It goes further than package errors, into
// the lists that show their members in other ways, and it never calls a method of
// a nil pointer.
package errtree

import (
	"io/fs"
	"net"
	"net/url"
	"os"
	"reflect"
	"slices"
	"time"
)

// The optional methods that [errors.Is] and [errors.As] consult.
type (
	// Iser is an error that says itself which targets it matches.
	Iser interface{ Is(target error) bool }

	// Aser is an error that says itself which types it holds.
	Aser interface{ As(target any) bool }
)

// IsNil reports whether err is a nil pointer, map or slice. A function that
// returns one as its error nearly always meant success.
func IsNil(err error) bool {
	switch v := reflect.ValueOf(err); v.Kind() {
	case reflect.Pointer, reflect.Map, reflect.Slice:
		return v.IsNil()
	}
	return false
}

// Message is err.Error(), but calls no method of a nil pointer.
func Message(err error) string {
	if IsNil(err) {
		return "a nil " + reflect.TypeOf(err).String()
	}
	return err.Error()
}

// Beneath returns err's several members, or the one error that it wraps.
func Beneath(err error) (several []error, one error) {
	switch e := err.(type) {
	case interface{ WrappedErrors() []error }: // go-multierror, whose Unwrap hides the members' types
		return e.WrappedErrors(), nil
	case interface{ Unwrap() error }:
		return nil, e.Unwrap()
	case interface{ Unwrap() []error }:
		return e.Unwrap(), nil
	case interface{ Errors() []error }: // Kubernetes' Aggregate
		return e.Errors(), nil
	}
	return nil, nil
}

// Contains reports whether match holds for err or for any error beneath it.
func Contains(err error, match func(error) bool) bool {
	if err == nil || IsNil(err) {
		return false
	}
	if match(err) {
		return true
	}
	several, one := Beneath(err)
	return Contains(one, match) || slices.ContainsFunc(several, func(member error) bool { return Contains(member, match) })
}

// Is is errors.Is, as far as this package walks.
func Is(err, target error) bool {
	isComparable := target == nil || reflect.TypeOf(target).Comparable()
	return Contains(err, func(node error) bool {
		iser, ok := node.(Iser)
		return (isComparable && node == target) || (ok && iser.Is(target))
	})
}

// Holds is errors.AsType that goes on past an E that fails pred.
func Holds[E error](err error, pred func(E) bool) bool {
	return Contains(err, func(node error) bool {
		if e, ok := node.(E); ok && pred(e) {
			return true
		}
		aser, ok := node.(Aser)
		if !ok {
			return false
		}
		var e E
		return aser.As(&e) && pred(e)
	})
}

type timeouter interface {
	error
	Timeout() bool
}

// A Relay is embedded in an error whose Timeout only asks what it wraps.
type Relay struct{}

func (Relay) relays() {}

// IsTimeout reports whether there is a timeout anywhere in err's tree. It does not
// ask the wrappers that only pass the question on. The walk reaches what they wrap
// anyway, and asking them too would double the work at each level of a nest.
func IsTimeout(err error) bool {
	return Holds(err, func(e timeouter) bool {
		switch e.(type) {
		case interface{ relays() }, *url.Error, *net.OpError, *fs.PathError, *os.SyscallError:
			return false
		}
		return e.Timeout()
	})
}

// A WaitRequester is an error that asks for a wait before its retry.
type WaitRequester interface {
	error
	RetryAfter() time.Duration
}
