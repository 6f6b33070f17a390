// Package inspect holds what the comparisons of cursors and of stored results share.
package inspect

import "reflect"

// IsProtobufCache reports whether field i of the struct t is one in which a
// generated protobuf message keeps what it has worked out about itself.
func IsProtobufCache(t reflect.Type, i int) bool {
	first := t.Field(0).Type
	isMessage := first.Name() == "MessageState" && first.PkgPath() == "google.golang.org/protobuf/internal/impl"
	return isMessage && (i == 0 || t.Field(i).Name == "sizeCache")
}

// Addressable returns v, or a copy of it that has an address.
func Addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

// Field returns a field of the addressable struct v, such that its methods can be
// called even if it is unexported.
func Field(v reflect.Value, i int) reflect.Value {
	f := v.Field(i)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

// A visit is a pair of pointers, maps or slices that a comparison has followed.
type visit struct {
	a, b   uintptr
	length int
	of     reflect.Type
}

// Visits ends a comparison's cycles. The zero value is empty.
type Visits map[visit]bool

// Repeats notes a and b, and reports whether they had been noted before.
func (v *Visits) Repeats(a, b reflect.Value) bool {
	pair := visit{a: a.Pointer(), b: b.Pointer(), of: a.Type()}
	if a.Kind() == reflect.Slice {
		pair.length = a.Len()
	}
	if (*v)[pair] {
		return true
	}
	if *v == nil {
		*v = Visits{}
	}
	(*v)[pair] = true
	return false
}
