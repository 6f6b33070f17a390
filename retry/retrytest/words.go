package retrytest

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/retrykit/retrykit/internal/inspect"
)

// This file compares texts and values without their random parts, such as IDs and timestamps.

// A vocabulary is the words that are not random.
type vocabulary map[string]bool

func commonWords(a, b []string) vocabulary {
	inFirst := vocabulary{}
	for _, word := range a {
		inFirst[word] = true
	}
	common := vocabulary{}
	for _, word := range b {
		if inFirst[word] {
			common[word] = true
		}
	}
	return common
}

// masked returns words with one * for each run of random ones.
func (v vocabulary) masked(words []string) (kept []string) {
	for i, word := range words {
		if v[word] {
			kept = append(kept, word)
		} else if i == 0 || v[words[i-1]] {
			kept = append(kept, "*")
		}
	}
	return kept
}

// mask returns a fingerprint of words, which is never empty.
func (v vocabulary) mask(words []string) string { return "=" + strings.Join(v.masked(words), " ") }

// sameSet compares in any order, since results that goroutines gather have none.
func (v vocabulary) sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(v.masked(a))), slices.Sorted(slices.Values(v.masked(b))))
}

// wordsOf keeps a field's name and its value in one word, so that a small random number is
// not taken for another field's.
func wordsOf(text string) []string {
	return strings.FieldsFunc(strings.ReplaceAll(text, `": `, `":`), func(r rune) bool {
		return r <= ' ' || strings.ContainsRune(",;&{}[]<", r)
	})
}

// shapeOf is wordsOf without digits.
func shapeOf(text string) []string {
	return wordsOf(strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return -1
		}
		return r
	}, text))
}

// wordFor returns one word that stands for text. It has no digits, which shapeOf would drop.
func wordFor(text string) string {
	sum := sha256.Sum256([]byte(text))
	word := sum[:12]
	for i := range word {
		word[i] = 'a' + word[i]%26
	}
	return string(word)
}

// labelPart matches one part of a label, with the separators before it.
var labelPart = regexp.MustCompile(`([ /]*)[^ /]+|[ /]+$`)

// labelWords returns the parts of a label, each with its position.
func labelWords(label string) []string {
	words := labelPart.FindAllString(label, -1)
	for i := range words {
		words[i] = strconv.Itoa(i) + ":" + words[i]
	}
	return words
}

// A result is what a scenario has returned.
type result struct {
	words []string // those of each value in it, after the name of its field
	text  string   // for a message
}

func resultOf[T any](v T) result {
	w := walker{seen: map[uintptr]bool{}}
	w.walk("", reflect.ValueOf(&v).Elem())
	text := strings.Join(w.shown, ", ")
	return result{w.words, fmt.Sprintf("{%.200s}", text)}
}

type walker struct {
	words, shown []string
	seen         map[uintptr]bool // the pointers and maps above the value at hand
}

// opaquePackages keep connections and locks in their private fields, which are no part of a result.
var opaquePackages = []string{"net/http", "context", "sync", "sync/atomic", "database/sql", "time"}

func (w *walker) walk(field string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Invalid, reflect.Func, reflect.Chan, reflect.UnsafePointer:
	case reflect.Interface:
		w.walk(field, v.Elem())
	case reflect.Pointer, reflect.Map:
		if !w.seen[v.Pointer()] {
			w.seen[v.Pointer()] = true
			w.walkReference(field, v)
			delete(w.seen, v.Pointer())
		}
	case reflect.Struct:
		w.walkStruct(field, v)
	case reflect.Slice, reflect.Array:
		w.walkList(field, v)
	default:
		if v.Type() != reflect.TypeFor[time.Duration]() { // which is longer after any wait
			w.add(field, fmt.Sprint(v))
		}
	}
}

func (w *walker) walkReference(field string, v reflect.Value) {
	if v.Kind() == reflect.Pointer {
		w.walk(field, v.Elem())
		return
	}
	for key, value := range v.Seq2() {
		w.walk(field, key)
		w.walk(field, value)
	}
}

func (w *walker) walkStruct(field string, v reflect.Value) {
	t := v.Type()
	if t == reflect.TypeFor[time.Time]() && v.CanInterface() {
		moment, _ := reflect.TypeAssert[time.Time](v)
		w.add(field, moment.UTC().Format(time.RFC3339Nano))
		return
	}
	for i := range v.NumField() {
		isHidden := !t.Field(i).IsExported() && slices.Contains(opaquePackages, t.PkgPath())
		if !isHidden && !inspect.IsProtobufCache(t, i) {
			w.walk(t.Field(i).Name+":", v.Field(i))
		}
	}
}

func (w *walker) walkList(field string, v reflect.Value) {
	if v.Type().Elem().Kind() != reflect.Uint8 {
		for i := range v.Len() {
			w.walk(field, v.Index(i))
		}
		return
	}
	text := make([]byte, v.Len())
	for i := range text {
		text[i] = byte(v.Index(i).Uint())
	}
	w.add(field, string(text))
}

func (w *walker) add(field, value string) {
	w.words = append(w.words, field) // which parts one random value from the next
	if utf8.ValidString(value) {
		for _, word := range wordsOf(value) {
			w.words = append(w.words, field+word)
		}
	} else {
		w.words = append(w.words, field+value)
	}
	w.shown = append(w.shown, fmt.Sprintf("%s%.60q", field, value))
}
