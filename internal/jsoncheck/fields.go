// Package jsoncheck finds what encoding/json loses of a value without an error.
package jsoncheck

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// marshals reports whether encoding/json may call a method of a t, or of a pointer to one,
// to encode it. The methods are known by name, since Go 1.26 lacks the types of the newer ones.
var marshals = cached(func(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return has(pointer.MethodByName("MarshalJSON")) || has(pointer.MethodByName("MarshalJSONTo")) ||
		has(pointer.MethodByName("MarshalText")) || has(pointer.MethodByName("AppendText"))
})

var unmarshals = cached(func(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return has(pointer.MethodByName("UnmarshalJSON")) || has(pointer.MethodByName("UnmarshalJSONFrom")) ||
		has(pointer.MethodByName("UnmarshalText"))
})

func has(_ reflect.Method, found bool) bool { return found }

// cached returns a function that calls compute once for each type.
func cached[V any](compute func(reflect.Type) V) func(reflect.Type) V {
	var known sync.Map
	return func(t reflect.Type) V {
		v, ok := known.Load(t)
		if !ok {
			v, _ = known.LoadOrStore(t, compute(t))
		}
		return v.(V)
	}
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
	nullable  bool // it may be omitted, and a null in its place changes nothing
	quoted    bool // it has the option "string"
}

// membersOf returns the members of the struct t, those of embedded structs last.
var membersOf = cached(func(t reflect.Type) (members []member) {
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
				m.nullable = m.omittable && !levels[i].omittable && ignoresNull(f.Type) // a null would allocate an embedded pointer
				if !slices.ContainsFunc(members, func(other member) bool { return other.key == m.key }) {
					members = append(members, m)
				}
			}
		}
	}
	return members
})

// ignoresNull reports whether a t is left as it is by a JSON null, as it is unless its own method says otherwise.
func ignoresNull(t reflect.Type) bool {
	defer func() { _ = recover() }() // its method may not expect a null
	v := reflect.New(t)
	return json.Unmarshal([]byte("null"), v.Interface()) == nil && v.Elem().IsZero()
}
