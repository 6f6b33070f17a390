package retrytest

import (
	"encoding/binary"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file reads and writes the little of protobuf's wire format that a stage needs, so
// that the module does not depend on protobuf.

// The wire types.
const (
	wireVarint  = 0
	wireFixed64 = 1
	wireBytes   = 2
	wireFixed32 = 5
)

type field struct {
	number uint64
	value  []byte
}

type fields []field

// protobufFields returns a message's own fields. What it cannot read is one more, of number 0.
func protobufFields(message []byte) (found fields) {
	for len(message) > 0 {
		tag, tagSize := binary.Uvarint(message)
		rest := message[max(tagSize, 0):]
		number, numberSize := binary.Uvarint(rest)
		size := numberSize
		switch tag & 7 {
		case wireFixed64:
			size = 8
		case wireFixed32:
			size = 4
		case wireBytes:
			rest = rest[max(numberSize, 0):]
			size = int(min(number, math.MaxInt32))
		}
		if tagSize <= 0 || size < 0 || size > len(rest) {
			return append(found, field{0, message})
		}
		found = append(found, field{tag >> 3, rest[:size]})
		message = rest[size:]
	}
	return found
}

// String has a word for each field, in an order that a map's entries do not change.
func (fs fields) String() string {
	words := make([]string, len(fs))
	for i, f := range fs {
		words[i] = wordFor(fmt.Sprintf("%d:%s", f.number, f.value))
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func (fs fields) valueOf(number uint64) string {
	for _, f := range fs {
		if f.number == number && number != 0 {
			return string(f.value)
		}
	}
	return ""
}

// keyTag matches the struct tag that protoc-gen-go gives to a field such as request_id.
var keyTag = regexp.MustCompile(`(?i)^\w+,(\d+),\w+,name=(?:` + keyNames + `)(?:,|$)`)

// keyFieldNumber returns the number of the field that holds an idempotency key in a
// method's request, or 0. The wire has no names, so it looks for the request's type among
// the services of a *grpc.Server, which has no method that gives it.
func keyFieldNumber(server http.Handler, fullMethod string) uint64 {
	service, method, _ := strings.Cut(strings.TrimPrefix(fullMethod, "/"), "/")
	services := fieldOf(reflect.ValueOf(server), "services")
	if services.Kind() != reflect.Map || services.Type().Key() != reflect.TypeFor[string]() {
		return 0
	}
	implementation := fieldOf(services.MapIndex(reflect.ValueOf(service)), "serviceImpl")
	if implementation.Kind() != reflect.Interface || implementation.IsNil() {
		return 0
	}
	handler, found := implementation.Elem().Type().MethodByName(method)
	if !found {
		return 0
	}
	for parameter := range handler.Type.Ins() {
		if parameter.Kind() != reflect.Pointer || parameter.Elem().Kind() != reflect.Struct {
			continue
		}
		for f := range parameter.Elem().Fields() {
			if match := keyTag.FindStringSubmatch(f.Tag.Get("protobuf")); match != nil {
				number, _ := strconv.ParseUint(match[1], 10, 64) // 0 if it overflows
				return number
			}
		}
	}
	return 0
}

// fieldOf returns the zero Value unless v is or points to a struct with that field.
func fieldOf(v reflect.Value, name string) reflect.Value {
	if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	return v.FieldByName(name)
}

// throttledStatus returns a google.rpc.Status, with a RetryInfo that asks for askedWait.
func throttledStatus() []byte {
	number := func(field byte, value int) []byte { return []byte{field<<3 | wireVarint, byte(value)} }
	nested := func(field byte, value []byte) []byte {
		return append([]byte{field<<3 | wireBytes, byte(len(value))}, value...) // all are under 128 bytes
	}
	retryInfo := nested(1, number(1, int(askedWait.Seconds())))
	detail := slices.Concat(nested(1, []byte("type.googleapis.com/google.rpc.RetryInfo")), nested(2, retryInfo))
	return slices.Concat(number(1, codeResourceExhausted), nested(2, []byte(statusMessage)), nested(3, detail))
}
