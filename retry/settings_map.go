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

// applyMap applies a mapping, as a config library decodes it.
func (d *draft) applyMap(m map[string]any) error {
	spellings := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		key := normalKey(name)
		value, err := settingText(key, m[name])
		if other, repeated := spellings[key]; repeated {
			err = fmt.Errorf("want one spelling of a key, and there is %.*q too", mostQuoted, other)
		}
		spellings[key] = name
		if err == nil {
			err = d.apply(key, value)
		}
		if err != nil {
			return d.refuse(name+"="+value, err)
		}
	}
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
