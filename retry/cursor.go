package retry

import (
	"errors"
	"fmt"
	"reflect"
)

var errWouldRepeat = errors.New("retry: the stream cannot be resumed, since its cursor would repeat an item")

// A place is how far a stream has got, through all its attempts.
type place[C comparable] struct {
	at     C
	from   C // where the stream began
	start  C // where the latest attempt began
	before C // at, just before the last item

	sent, sentSinceStart bool
}

func (p *place[C]) startAttempt() { p.start, p.sentSinceStart = p.at, false }

func (p *place[C]) send(next C) {
	p.before, p.at = p.at, next
	p.sent, p.sentSinceStart = true, true
}

// afterFailure reports whether the attempt got further, or why the stream cannot go on.
func (p *place[C]) afterFailure() (advanced bool, whyNot error) {
	if _, ok := equalMethod(p.at); !ok && !reflect.ValueOf(&p.at).Elem().Comparable() {
		return false, fmt.Errorf("retry: the stream cannot be resumed, since its cursor, a %T, cannot be compared", p.at)
	}
	advanced = !p.isAt(p.start)
	if p.sent && (p.isAt(p.before) || p.isAt(p.from)) || p.sentSinceStart && !advanced {
		return false, errWouldRepeat
	}
	return advanced, nil
}

// isAt is true too if the cursor is unequal to itself, as NaN is: such a cursor
// shows no progress.
func (p *place[C]) isAt(other C) bool { return equal(p.at, other) || !equal(p.at, p.at) }

func equal[C comparable](a, b C) bool {
	if equals, ok := equalMethod(a); ok {
		return !isNil(b) && equals(b)
	}
	return a == b
}

// equalMethod returns c's method Equal, whether its receiver is a value or a pointer.
func equalMethod[C comparable](c C) (func(C) bool, bool) {
	for _, receiver := range [...]any{c, &c} {
		if e, ok := receiver.(interface{ Equal(C) bool }); ok && !isNil(c) {
			return e.Equal, true
		}
	}
	return nil, false
}

// isNil reports whether c is a nil pointer or interface, which Equal may not expect.
func isNil[C comparable](c C) bool {
	v := reflect.ValueOf(c)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}
