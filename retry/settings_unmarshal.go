package retry

// This file has the methods by which config libraries hand a Settings its value.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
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
