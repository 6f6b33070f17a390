package jsoncheck

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Rename returns an error if an object in stored, which decodes as a T, has a key
// that T lacks and also lacks one that T has.
func Rename[T any](stored []byte) error {
	strict := json.NewDecoder(bytes.NewReader(stored))
	strict.DisallowUnknownFields()
	if strict.Decode(new(T)) == nil { // no key is lost, as in nearly every replay
		return nil
	}
	var tree any
	loose := json.NewDecoder(bytes.NewReader(stored))
	loose.UseNumber()
	if err := loose.Decode(&tree); err != nil {
		return err
	}
	return renames{}.in(tree, reflect.TypeFor[T]())
}

// renames holds the members of each struct that a search has met.
type renames map[reflect.Type][]member

func (r renames) in(tree any, t reflect.Type) error {
	t = pointee(t)
	if unmarshals(t) {
		return nil
	}
	var elements []any
	switch tree := tree.(type) {
	case []any:
		elements = tree
	case map[string]any:
		if t.Kind() == reflect.Struct {
			return r.inObject(tree, t)
		}
		elements = slices.Collect(maps.Values(tree))
	}
	if t.Kind() == reflect.Interface {
		return nil
	}
	for _, element := range elements {
		if err := r.in(element, t.Elem()); err != nil {
			return err
		}
	}
	return nil
}

func (r renames) inObject(object map[string]any, t reflect.Type) error {
	if r[t] == nil {
		r[t] = membersOf(t)
	}
	members := r[t]
	var lost []string
	present := make([]bool, len(members))
	for _, key := range slices.Sorted(maps.Keys(object)) {
		i := slices.IndexFunc(members, func(m member) bool { return m.key == key })
		if i < 0 {
			i = slices.IndexFunc(members, func(m member) bool { return strings.EqualFold(m.key, key) })
		}
		if i < 0 {
			lost = append(lost, key)
			continue
		}
		present[i] = true
		if err := r.in(object[key], members[i].of); err != nil {
			return err
		}
	}
	for i, gained := range members {
		for _, key := range lost {
			// A member that may be omitted is often absent, so there the type must fit too.
			if !present[i] && (!gained.omittable || gained.takes(object[key])) {
				return fmt.Errorf("%v has lost the key %q and gained %q, so a field may have been renamed "+
					"(keep its old key in a json tag)", t, key, gained.key)
			}
		}
	}
	return nil
}

// takes reports whether value could be m's.
func (m member) takes(value any) bool {
	text, _ := json.Marshal(value) // which has just been decoded
	_, isString := value.(string)
	return (m.quoted && isString) || json.Unmarshal(text, reflect.New(m.of).Interface()) == nil
}
