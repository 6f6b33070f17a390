package jsoncheck

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// An object is a JSON object that decodes into a struct.
type object struct {
	of      reflect.Type
	text    []byte
	end     int                        // the offset of its closing brace in the whole text
	isEmpty bool                       // it has no key
	absent  []member                   // of the struct, which it lacks
	extra   map[string]json.RawMessage // what it has that the struct lacks
}

// eachObject calls visit for every object in text, which decodes as a t, in the order of their ends.
func eachObject(text []byte, t reflect.Type, visit func(object) error) error {
	w := walk{json.NewDecoder(bytes.NewReader(text)), text, visit}
	w.UseNumber()
	return w.value(t)
}

type walk struct {
	*json.Decoder
	text  []byte
	visit func(object) error
}

func (w *walk) value(t reflect.Type) error {
	t = pointee(t)
	if !hasObjects(t) {
		return w.Decode(new(json.RawMessage))
	}
	token, err := w.Token()
	if err != nil || (token != json.Delim('{') && token != json.Delim('[')) {
		return err
	}
	if t.Kind() == reflect.Struct {
		return w.object(t)
	}
	for w.More() && err == nil {
		if t.Kind() == reflect.Map {
			_, err = w.Token()
		}
		err = cmp.Or(err, w.value(t.Elem()))
	}
	_, closeErr := w.Token()
	return cmp.Or(err, closeErr)
}

// hasObjects reports whether encoding/json decodes a t by the fields of a struct, at some depth.
func hasObjects(t reflect.Type) bool {
	for range 100 { // a type may be a slice of itself
		switch t.Kind() {
		case reflect.Struct:
			return !unmarshals(t)
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			if unmarshals(t) {
				return false
			}
			t = t.Elem()
		default:
			return false
		}
	}
	return false
}

// object reads the rest of an object, whose opening brace has been read.
func (w *walk) object(t reflect.Type) error {
	start := w.InputOffset() - 1
	members := membersOf(t)
	present := make([]bool, len(members))
	o := object{of: t, isEmpty: !w.More(), extra: map[string]json.RawMessage{}}
	for w.More() {
		token, err := w.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		if i := indexOf(members, key); i >= 0 {
			present[i] = true
			err = w.value(members[i].of)
		} else {
			var value json.RawMessage
			err = w.Decode(&value)
			o.extra[key] = value
		}
		if err != nil {
			return err
		}
	}
	if _, err := w.Token(); err != nil {
		return err
	}
	o.end = int(w.InputOffset()) - 1
	o.text = w.text[start:w.InputOffset()]
	for i, m := range members {
		if !present[i] {
			o.absent = append(o.absent, m)
		}
	}
	return w.visit(o)
}

// indexOf finds the member that a key decodes into, or returns -1.
func indexOf(members []member, key string) int {
	if i := slices.IndexFunc(members, func(m member) bool { return m.key == key }); i >= 0 {
		return i
	}
	return slices.IndexFunc(members, func(m member) bool { return strings.EqualFold(m.key, key) })
}
