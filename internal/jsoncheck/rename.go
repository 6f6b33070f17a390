package jsoncheck

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// WithNulls returns text, the JSON of a T, with a null for each field that was omitted. A
// later [Decode] can then tell such a field from one that T has gained since.
func WithNulls[T any](text []byte) []byte {
	var filled []byte
	copied := 0
	err := eachObject(text, reflect.TypeFor[T](), func(o object) error {
		separator := ","
		if o.isEmpty {
			separator = ""
		}
		for _, m := range o.absent {
			if m.nullable {
				key, _ := json.Marshal(m.key) // a string always marshals
				filled = append(filled, text[copied:o.end]...)
				filled = fmt.Appendf(filled, "%s%s:null", separator, key)
				copied = o.end
				separator = ","
			}
		}
		return nil
	})
	if err != nil || copied == 0 {
		return text
	}
	return append(filled, text[copied:]...)
}

// Decode is json.Unmarshal, but returns an error if a field may have been renamed since
// stored was written: that is, if an object has a value that T lacks a field for, and also
// lacks a field that T has.
func Decode[T any](stored []byte) (T, error) {
	var v T
	strict := json.NewDecoder(bytes.NewReader(stored))
	strict.DisallowUnknownFields()
	if strict.Decode(&v) == nil { // no key is lost, as in nearly every result
		return v, nil
	}
	v = *new(T)
	if err := json.Unmarshal(stored, &v); err != nil {
		return v, err
	}
	return v, eachObject(stored, reflect.TypeFor[T](), findRename)
}

func findRename(o object) error {
	if len(o.absent) == 0 || len(o.extra) == 0 {
		return nil
	}
	computed := computedKeys(o)
	for _, gained := range o.absent {
		for _, key := range slices.Sorted(maps.Keys(o.extra)) {
			value := o.extra[key]
			isLost := string(value) != "null" && computed[key] == nil
			// Older rows have no nulls, so there a member may only have been omitted. Its type must fit too.
			if isLost && (!gained.omittable || gained.takes(value)) {
				return fmt.Errorf("%v has lost the key %q and gained %q, so a field may have been renamed "+
					"(keep its old key in a json tag)", o.of, key, gained.key)
			}
		}
	}
	return nil
}

// computedKeys returns what o's struct gives if it marshals itself. Such a key needs no field.
func computedKeys(o object) (keys map[string]json.RawMessage) {
	v := reflect.New(o.of).Interface()
	if marshals(o.of) && json.Unmarshal(o.text, v) == nil {
		_ = json.Unmarshal(jsonOf(v), &keys) // what is no object has no keys
	}
	return keys
}

// takes reports whether value could be m's.
func (m member) takes(value json.RawMessage) bool {
	return (m.quoted && value[0] == '"') || json.Unmarshal(value, reflect.New(m.of).Interface()) == nil
}
