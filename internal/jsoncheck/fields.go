// Package jsoncheck finds what encoding/json loses of a value without an error.
package jsoncheck

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

var (
	jsonMarshaler   = reflect.TypeFor[json.Marshaler]()
	textMarshaler   = reflect.TypeFor[encoding.TextMarshaler]()
	jsonUnmarshaler = reflect.TypeFor[json.Unmarshaler]()
	textUnmarshaler = reflect.TypeFor[encoding.TextUnmarshaler]()
)

func marshals(t reflect.Type) bool { return t.Implements(jsonMarshaler) || t.Implements(textMarshaler) }

func unmarshals(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(jsonUnmarshaler) || pointer.Implements(textUnmarshaler)
}

func isLeftOut(f reflect.StructField) bool { return f.Tag.Get("json") == "-" }

func pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// A member is a struct's field, as a JSON object has it.
type member struct {
	key       string
	of        reflect.Type
	omittable bool
	quoted    bool // it has the option "string"
}

// membersOf returns the members of the struct t, those of embedded structs last.
func membersOf(t reflect.Type) (members []member) {
	type level struct {
		of        reflect.Type
		omittable bool // it is embedded through a pointer
	}
	levels := []level{{of: t}}
	for i := 0; i < len(levels); i++ {
		for f := range levels[i].of.Fields() {
			key, rest, _ := strings.Cut(f.Tag.Get("json"), ",")
			options := strings.Split(rest, ",")
			inner := pointee(f.Type)
			embedsStruct := f.Anonymous && inner.Kind() == reflect.Struct
			switch {
			case isLeftOut(f), !f.IsExported() && !embedsStruct:
			case embedsStruct && key == "":
				if !slices.ContainsFunc(levels, func(l level) bool { return l.of == inner }) {
					levels = append(levels, level{inner, levels[i].omittable || inner != f.Type})
				}
			default:
				m := member{key: cmp.Or(key, f.Name), of: f.Type, quoted: slices.Contains(options, "string")}
				m.omittable = levels[i].omittable || slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero")
				if !slices.ContainsFunc(members, func(other member) bool { return other.key == m.key }) {
					members = append(members, m)
				}
			}
		}
	}
	return members
}
