package retry

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/retrykit/retrykit/internal/inspect"
	"github.com/retrykit/retrykit/internal/mark"
)

var errWouldRepeat = mark.With(mark.Delivered,
	errors.New("retry: the stream cannot be resumed, since its cursor would repeat an item"))

// A place is how far a stream has got, through all its attempts.
type place[C comparable] struct {
	at     C
	from   C // where the stream began
	start  C // where the latest attempt began
	before C // at, just before the last item

	sent, sentSinceStart bool
}

func (p *place[C]) startAttempt() {
	p.start = p.at
	p.sentSinceStart = false
}

func (p *place[C]) send(next C) {
	p.before = p.at
	p.at = next
	p.sent = true
	p.sentSinceStart = true
}

// afterFailure reports whether the attempt got further, or why the stream cannot go on.
func (p *place[C]) afterFailure() (advanced bool, whyNot error) {
	if at := reflect.ValueOf(&p.at).Elem(); !equalMethod(at).IsValid() && !at.Comparable() {
		return false, fmt.Errorf("retry: the stream cannot be resumed, since its cursor, a %T, cannot be compared", p.at)
	}
	advanced = !p.isAt(p.start)
	if p.sentSinceStart && !advanced {
		return false, errWouldRepeat
	}
	if p.sent && (p.isAt(p.before) || p.isAt(p.from)) {
		return false, errWouldRepeat
	}
	return advanced, nil
}

// isAt is true too if the cursor is unequal to itself, as NaN is: such a cursor
// shows no progress.
func (p *place[C]) isAt(other C) bool { return !sameCursor(p.at, p.at) || sameCursor(p.at, other) }

// sameCursor compares by value, through pointers and interfaces, and by an Equal
// method wherever a part has one. Under ==, a cursor that is parsed afresh for each
// item would always seem to have moved.
func sameCursor[C comparable](a, b C) bool {
	var c cursorComparison
	return c.same(reflect.ValueOf(&a).Elem(), reflect.ValueOf(&b).Elem())
}

type cursorComparison struct{ visits inspect.Visits }

var timeType = reflect.TypeFor[time.Time]()

// same takes two values of one type.
func (c *cursorComparison) same(a, b reflect.Value) bool {
	if kind := a.Kind(); kind == reflect.Pointer || kind == reflect.Interface {
		if a.IsNil() || b.IsNil() { // which Equal may not expect
			return a.IsNil() == b.IsNil()
		}
	}
	if equal := equalMethod(a); equal.IsValid() {
		return equal.Call([]reflect.Value{b})[0].Bool()
	}
	switch a.Kind() {
	case reflect.Interface:
		return a.Elem().Type() == b.Elem().Type() && c.same(a.Elem(), b.Elem())
	case reflect.Pointer:
		return c.visits.Repeats(a, b) || c.same(a.Elem(), b.Elem())
	case reflect.Struct:
		return c.sameFields(inspect.Addressable(a), inspect.Addressable(b))
	case reflect.Array:
		return c.sameElements(a, b)
	case reflect.Slice:
		return a.Len() == b.Len() && (c.visits.Repeats(a, b) || c.sameElements(a, b))
	case reflect.Map:
		return a.Len() == b.Len() && (c.visits.Repeats(a, b) || c.sameEntries(a, b))
	case reflect.Func, reflect.Chan: // which hold no position
		return true
	}
	return a.Equal(b)
}

func (c *cursorComparison) sameFields(a, b reflect.Value) bool {
	if a.Type() != timeType && a.CanConvert(timeType) { // a type that is defined as a time has lost its Equal
		return c.same(a.Convert(timeType), b.Convert(timeType))
	}
	for i := range a.NumField() {
		if !inspect.IsProtobufCache(a.Type(), i) && !c.same(inspect.Field(a, i), inspect.Field(b, i)) {
			return false
		}
	}
	return true
}

func (c *cursorComparison) sameElements(a, b reflect.Value) bool {
	for i := range a.Len() {
		if !c.same(a.Index(i), b.Index(i)) {
			return false
		}
	}
	return true
}

func (c *cursorComparison) sameEntries(a, b reflect.Value) bool {
	for key, value := range a.Seq2() {
		if other := b.MapIndex(key); !other.IsValid() || !c.same(value, other) {
			return false
		}
	}
	return true
}

// equalMethod returns v's method Equal(T) bool, where T is v's type, whether its
// receiver is a value or a pointer. If there is none, it returns the zero Value.
func equalMethod(v reflect.Value) reflect.Value {
	receiver := v
	switch {
	case v.Kind() == reflect.Interface && v.IsNil():
		return reflect.Value{}
	case v.Kind() == reflect.Interface:
		receiver = v.Elem()
	case v.Kind() != reflect.Pointer:
		receiver = inspect.Addressable(v).Addr()
	}
	method := receiver.MethodByName("Equal")
	want := reflect.FuncOf([]reflect.Type{v.Type()}, []reflect.Type{reflect.TypeFor[bool]()}, false)
	if !method.IsValid() || method.Type() != want {
		return reflect.Value{}
	}
	return method
}
