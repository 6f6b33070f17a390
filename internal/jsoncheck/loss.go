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

// A comparison has one rule. Two values are the same if their parts are, exported or not.
// A type that both marshals and unmarshals itself is the judge of its own parts, so two of
// its values are also the same if their JSON is.
type comparison struct {
	depth  int
	visits inspect.Visits
}

// deepValue is the depth from which a comparison looks for cycles.
const deepValue = 100

// values takes two values of one type.
func (c *comparison) values(a, b reflect.Value) *loss {
	if isEmpty(a) && isEmpty(b) {
		return nil
	}
	c.depth++
	defer func() { c.depth-- }()
	t := a.Type()
	if !marshals(t) {
		return c.parts(a, b, changes)
	}
	if embedded := lender(a); embedded != "" {
		return c.parts(a, b, fmt.Sprintf("is left out, since the embedded %s marshals the whole struct: give that field a name", embedded))
	}
	switch {
	case unmarshals(t) && sameJSON(a, b), c.parts(a, b, changes) == nil:
		return nil
	case unmarshals(t):
		return lost(changes)
	}
	return lost("marshals itself, and does not come back: give %v an UnmarshalJSON", t)
}

// parts compares by kind. why is what is said of a struct's field that comes back changed.
func (c *comparison) parts(a, b reflect.Value, why string) *loss {
	switch a.Kind() {
	case reflect.Interface:
		return c.interfaces(a, b)
	case reflect.Pointer:
		return c.pointers(a, b)
	case reflect.Struct:
		return c.fields(inspect.Addressable(a), inspect.Addressable(b), why)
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

func (c *comparison) pointers(a, b reflect.Value) *loss {
	switch {
	case !a.IsNil() && b.IsNil() && string(jsonOf(a.Interface())) == "null": // so nil stands for a pointer to nothing
		return c.values(a.Elem(), reflect.New(a.Type().Elem()).Elem())
	case a.IsNil() || b.IsNil():
		return lost(changes)
	case c.depth > deepValue && c.visits.Repeats(a, b):
		return nil
	}
	return c.values(a.Elem(), b.Elem())
}

// jsonOf returns nil if v does not marshal.
func jsonOf(v any) []byte {
	defer func() { _ = recover() }() // its method may not expect a value that has lost its inside
	text, _ := json.Marshal(v)
	return text
}

func sameJSON(a, b reflect.Value) bool {
	text := jsonOf(inspect.Addressable(a).Addr().Interface())
	return text != nil && bytes.Equal(text, jsonOf(inspect.Addressable(b).Addr().Interface()))
}

// lender returns the name of the embedded field whose method marshals v, or "".
func lender(v reflect.Value) string {
	if v.Kind() != reflect.Struct {
		return ""
	}
	v = inspect.Addressable(v)
	for i := range v.NumField() {
		if f := v.Type().Field(i); f.Anonymous && marshals(pointee(f.Type)) && sameJSON(v, inspect.Field(v, i)) {
			return f.Name
		}
	}
	return ""
}

// fields compares two addressable structs.
func (c *comparison) fields(a, b reflect.Value, why string) *loss {
	t := a.Type()
	for i := range t.NumField() {
		f := t.Field(i)
		if isLeftOut(f) || f.Name == "_" || inspect.IsProtobufCache(t, i) {
			continue
		}
		l := c.values(inspect.Field(a, i), inspect.Field(b, i))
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
	if key := a.Type().Key(); key.Kind() != reflect.String && key.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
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
