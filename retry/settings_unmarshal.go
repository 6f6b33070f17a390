package retry

// This file has the methods by which config libraries hand a Settings its value.

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// UnmarshalText is [Settings.Set]. Nil is an error, since pelletier/go-toml passes
// that for an inline table, whose settings would be lost.
func (s *Settings) UnmarshalText(text []byte) error {
	if text == nil {
		return fmt.Errorf("retry: %w: got no text: want a string, or in TOML a [table] and not an inline one",
			ErrInvalidPolicy)
	}
	return s.Set(string(text))
}

// EnvDecode is [Settings.Set], for sethvargo/go-envconfig.
func (s *Settings) EnvDecode(_ context.Context, text string) error { return s.Set(text) }

// UnmarshalJSON adds a string or an object to s.
func (s *Settings) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return s.UnmarshalYAML(decoder.Decode)
}

// UnmarshalYAML adds a string or a mapping to s, for the common YAML libraries.
func (s *Settings) UnmarshalYAML(unmarshal func(any) error) error {
	var value any
	if err := unmarshal(&value); err != nil {
		return err
	}
	return s.setValue(value)
}

// UnmarshalTOML adds a string or a table to s, for BurntSushi/toml.
func (s *Settings) UnmarshalTOML(value any) error { return s.setValue(value) }

// UnmarshalMapstructure adds a string or a mapping to s, for viper. Before
// mapstructure v2.5, which first calls it, a string is an error.
func (s *Settings) UnmarshalMapstructure(value any) error { return s.setValue(value) }

func (s *Settings) setValue(value any) error {
	if value == nil {
		return nil
	}
	if text, ok := value.(string); ok {
		return s.Set(text)
	}
	mapping := reflect.Indirect(reflect.ValueOf(value)) // each library has a map type of its own
	if mapping.Kind() != reflect.Map {
		return fmt.Errorf("retry: %w: got a %T: want a mapping, or a string such as attempts=5", ErrInvalidPolicy, value)
	}
	m := make(map[string]any, mapping.Len())
	for key, value := range mapping.Seq2() {
		m[fmt.Sprint(key)] = value.Interface()
	}
	return s.setMap(m)
}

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
