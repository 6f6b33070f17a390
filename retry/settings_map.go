package retry

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// SetMap is [Settings.Set] for a mapping in a file, as a JSON, YAML or TOML library
// or viper decodes it:
//
//	retry: {attempts: 5, base: 200ms}
//
// It has Set's keys, rules and errors. A value is a number, a string or a
// [time.Duration], and wait may be a list of them. Two spellings of one key are an
// error, since a map has no order.
func (s *Settings) SetMap(m map[string]any) error {
	d, spellings := s.draft(), map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		key := normalKey(strings.TrimFunc(name, isSeparator))
		value, err := settingText(key, m[name])
		if other, repeated := spellings[key]; repeated {
			err = fmt.Errorf("want one spelling of a key, and there is %.*q too", mostQuoted, other)
		}
		spellings[key] = name
		if err == nil {
			err = d.apply(key, value)
		}
		if err != nil {
			return s.refuse(name+"="+value, err)
		}
	}
	s.Policy = d.Policy
	return nil
}

// settingText returns a key's value as Set would read it.
func settingText(key string, value any) (string, error) {
	list := reflect.ValueOf(value)
	if key != "wait" || list.Kind() != reflect.Slice {
		return scalarText(value)
	}
	waits := make([]string, list.Len())
	for i := range waits {
		var err error
		waits[i], err = scalarText(list.Index(i).Interface())
		if err != nil {
			return waits[i], err
		}
	}
	return strings.Join(waits, "/"), nil
}

var errNotScalar = errors.New("want a number, a string or a duration, or for wait a list of them")

// scalarText goes by kind, since each library has number types of its own.
func scalarText(value any) (string, error) {
	if d, ok := value.(time.Duration); ok {
		return d.String(), nil
	}
	switch v := reflect.ValueOf(value); {
	case !v.IsValid():
		return "", errNotScalar
	case v.Kind() == reflect.String:
		return strings.TrimFunc(v.String(), isSeparator), nil
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), nil
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), nil
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits()), nil
	}
	return fmt.Sprintf("a %T", value), errNotScalar
}
