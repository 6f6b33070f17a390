package jsoncheck

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/retrykit/retrykit/internal/inspect"
)

// Loss returns an error that names the first place where decoded, which came of
// original's JSON, differs from it, and the remedy.
func Loss[T any](original, decoded *T) error {
	var c comparison
	if l := c.values(reflect.ValueOf(original).Elem(), reflect.ValueOf(decoded).Elem()); l != nil {
		return l
	}
	return nil
}

// A loss is a difference, with the way to it.
type loss struct {
	steps []string // from the inside out
	why   string
}

func (l *loss) Error() string {
	steps := slices.Clone(l.steps)
	slices.Reverse(steps)
	return fmt.Sprintf("result%s %s", strings.Join(steps, ""), l.why)
}

func lost(format string, args ...any) *loss { return &loss{why: fmt.Sprintf(format, args...)} }

func (l *loss) under(format string, args ...any) *loss {
	l.steps = append(l.steps, fmt.Sprintf(format, args...))
	return l
}

const (
	changes    = "comes back changed: give it a JSON key of its own, or give its type MarshalJSON and UnmarshalJSON"
	unexported = `is unexported, so JSON leaves it out: export it, or tag it json:"-"`
	hidden     = "is a hidden part of a protobuf message: return the bytes of proto.Marshal or protojson.Marshal"
)

type comparison struct{ visits inspect.Visits }

// values takes two values of one type.
func (c *comparison) values(a, b reflect.Value) *loss {
	if isEmpty(a) && isEmpty(b) {
		return nil
	}
	switch a.Kind() {
	case reflect.Interface:
		return c.interfaces(a, b)
	case reflect.Pointer:
		if a.IsNil() || b.IsNil() {
			return lost(changes)
		}
		if !a.CanInterface() && c.visits.Repeats(a, b) { // JSON itself refuses a cycle that it can see
			return nil
		}
		return c.values(a.Elem(), b.Elem())
	}
	if marshalsItself(a) {
		return c.selfMarshalled(a, b)
	}
	switch a.Kind() {
	case reflect.Struct:
		return c.fields(a, b, changes)
	case reflect.Slice, reflect.Array:
		return c.elements(a, b)
	case reflect.Map:
		return c.entries(a, b)
	case reflect.Func:
		return lost(changes)
	}
	switch {
	case a.Equal(b):
		return nil
	case a.Kind() == reflect.String && !utf8.ValidString(a.String()):
		return lost("is not UTF-8: make it a []byte")
	}
	return lost(changes)
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Slice, reflect.Map:
		return v.Len() == 0
	case reflect.Pointer, reflect.Func:
		return v.IsNil()
	case reflect.Interface:
		return v.IsNil() || isEmpty(v.Elem())
	}
	return false
}

func (c *comparison) interfaces(a, b reflect.Value) *loss {
	switch {
	case a.IsNil() || b.IsNil():
		return lost(changes)
	case a.Elem().Type() != b.Elem().Type():
		return lost("is a %v in an interface, and comes back as a %v: declare it with its own type",
			a.Elem().Type(), b.Elem().Type())
	}
	return c.values(a.Elem(), b.Elem())
}

// marshalsItself reports whether encoding/json calls a method of v's.
func marshalsItself(v reflect.Value) bool {
	return v.CanInterface() && marshals(receiver(v).Type())
}

func receiver(v reflect.Value) reflect.Value {
	if v.CanAddr() && v.Kind() != reflect.Pointer {
		return v.Addr()
	}
	return v
}

func sameJSON(a, b reflect.Value) bool {
	defer func() { _ = recover() }() // a MarshalJSON may not expect a value that has lost its inside
	textA, errA := json.Marshal(receiver(a).Interface())
	textB, errB := json.Marshal(receiver(b).Interface())
	return errA == nil && errB == nil && bytes.Equal(textA, textB)
}

// selfMarshalled trusts a type with the inside of its values, unless it has only
// one of the two methods, or only those of a field that it embeds.
func (c *comparison) selfMarshalled(a, b reflect.Value) *loss {
	if embedded := lender(a); embedded != "" {
		why := fmt.Sprintf("is left out, since the embedded %s marshals the whole struct: give that field a name", embedded)
		return c.fields(inspect.Addressable(a), inspect.Addressable(b), why)
	}
	if !unmarshals(a.Type()) && !sameJSON(a, b) {
		return lost("marshals itself, and does not come back: give %v an UnmarshalJSON", a.Type())
	}
	return nil
}

// lender returns the name of the embedded field whose method marshals v, or "".
func lender(v reflect.Value) string {
	if v.Kind() != reflect.Struct {
		return ""
	}
	v = inspect.Addressable(v)
	for i := range v.NumField() {
		if f := v.Type().Field(i); f.Anonymous {
			if embedded := inspect.Field(v, i); marshalsItself(embedded) && sameJSON(v, embedded) {
				return f.Name
			}
		}
	}
	return ""
}

// fields compares two structs. why is what is said of a field that comes back changed.
func (c *comparison) fields(a, b reflect.Value, why string) *loss {
	t := a.Type()
	for i := range t.NumField() {
		f := t.Field(i)
		if isLeftOut(f) || f.Name == "_" || inspect.IsProtobufCache(t, i) {
			continue
		}
		fieldA := a.Field(i)
		fieldB := b.Field(i)
		if f.Anonymous && why != changes { // the lender may be of an unexported type
			fieldA = inspect.Field(a, i)
			fieldB = inspect.Field(b, i)
		}
		l := c.values(fieldA, fieldB)
		switch {
		case l == nil:
			continue
		case why != changes:
			l = lost("%s", why)
		case !f.IsExported() && inspect.IsProtobufCache(t, 0):
			l = lost(hidden)
		case !f.IsExported() && !f.Anonymous:
			l = lost(unexported)
		}
		return l.under(".%s", f.Name)
	}
	return nil
}

func (c *comparison) elements(a, b reflect.Value) *loss {
	if a.Len() != b.Len() {
		return lost(changes)
	}
	if a.Kind() == reflect.Slice && a.Type().Elem() == reflect.TypeFor[byte]() && bytes.Equal(a.Bytes(), b.Bytes()) {
		return nil
	}
	for i := range a.Len() {
		if l := c.values(a.Index(i), b.Index(i)); l != nil {
			return l.under("[%d]", i)
		}
	}
	return nil
}

func (c *comparison) entries(a, b reflect.Value) *loss {
	find := b.MapIndex
	if key := a.Type().Key(); key.Kind() != reflect.String && key.Implements(textMarshaler) && a.CanInterface() {
		find = byText(b)
	}
	for key, value := range a.Seq2() {
		other := find(key)
		if !other.IsValid() {
			return lost("has a key that comes back changed, as text that is not UTF-8 does: use a list of pairs")
		}
		if l := c.values(value, other); l != nil {
			return l.under("[%.40q]", fmt.Sprint(key))
		}
	}
	if a.Len() != b.Len() {
		return lost(changes)
	}
	return nil
}

// byText returns a lookup in m for keys that marshal themselves, such as times, on
// which == is too strict.
func byText(m reflect.Value) func(key reflect.Value) reflect.Value {
	textOf := func(key reflect.Value) string {
		if isEmpty(key) {
			return ""
		}
		text, _ := key.Interface().(encoding.TextMarshaler).MarshalText() // which has worked before
		return string(text)
	}
	values := make(map[string]reflect.Value, m.Len())
	for key, value := range m.Seq2() {
		values[textOf(key)] = value
	}
	return func(key reflect.Value) reflect.Value { return values[textOf(key)] }
}
