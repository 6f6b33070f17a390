package retry

import (
	"strings"
)

// Settings is what an operator has changed of a policy. The zero value changes
// nothing. Code sets the matchers and the hooks, and [Settings.Apply] adds the
// operator's numbers. They come from a flag, or from a struct's field that JSON,
// YAML, TOML, viper or the environment fills, as one text or as a mapping:
//
//	attempts=5 base=200ms max=10s attempt-timeout=2s
//	retry: {attempts: 5, base: 200ms}
//
// These are the keys:
//
//	attempts         1 or more, or unlimited
//	attempt-timeout  a duration; 0 is the field's zero, so a default may apply
//	max-elapsed      likewise
//	max-retry-after  likewise
//	base, max        a duration above 0
//	factor           a number of 1 or more
//	jitter           full, equal or none
//	wait             2s for a Constant, or 1s/5s/1m for a Schedule
//
// A duration has its unit, as for [time.ParseDuration]. base, max, factor and
// jitter change the policy's [Exponential], or start a new one in place of a
// backoff of another kind. wait replaces any backoff, and cannot stand in one
// text with those four. A backoff behind a pointer is copied, never changed, and a
// field of it that nobody has set takes an adapter's default.
//
// Commas or white space, line breaks too, separate settings. Letter case, spaces
// around =, and - or _ in a key make no difference, so AttemptTimeout = 2S works.
// The last of a repeated key wins. What is not named is kept, so an empty text
// changes nothing. Later releases will read every text that this one reads.
//
// In a mapping, a value is a number, a string or a [time.Duration], and wait may be
// a list of them. Two spellings of one key are an error, since a map has no order.
type Settings map[string]any

// Apply returns p with the settings in it. An error matches [ErrInvalidPolicy] and
// quotes the setting at fault, and p then comes back unchanged.
func (s Settings) Apply(p Policy) (Policy, error) {
	d := newDraft(p)
	if err := d.applyMap(s); err != nil {
		return p, err
	}
	return d.Policy, nil
}

// Set adds the settings in text to s, and makes *Settings a [flag.Value]. wait
// replaces an earlier base, max, factor or jitter, and they replace it. An error is
// as for Apply, and leaves s unchanged.
func (s *Settings) Set(text string) error {
	d := newDraft(Policy{})
	for _, setting := range splitSettings(text) {
		if err := d.applyText(setting); err != nil {
			return d.refuse(setting, err)
		}
	}
	s.add(d)
	return nil
}

// setMap is Set for a mapping.
func (s *Settings) setMap(m map[string]any) error {
	d := newDraft(Policy{})
	if err := d.applyMap(m); err != nil {
		return err
	}
	s.add(d)
	return nil
}

// add makes a new map, since a copy of s may share the old one.
func (s *Settings) add(d *draft) {
	if len(d.named) == 0 {
		return
	}
	merged := Settings{}
	for name, value := range *s {
		if !d.replaces(normalKey(name)) {
			merged[name] = value
		}
	}
	for key, value := range d.settings() {
		merged[key] = value
	}
	*s = merged
}

// Type returns "retry". With Set and String it makes *Settings a flag for pflag and cobra.
func (s *Settings) Type() string { return "retry" }

// String returns the settings as [Settings.Set] reads them. If one is invalid, it
// returns the error's message.
func (s Settings) String() string {
	text, err := s.MarshalText()
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// MarshalText is [Settings.String], with an error for a setting that is invalid.
func (s Settings) MarshalText() ([]byte, error) {
	d := newDraft(Policy{})
	if err := d.applyMap(s); err != nil {
		return nil, err
	}
	var settings []string
	for key, value := range d.settings() {
		settings = append(settings, key+"="+value)
	}
	return []byte(strings.Join(settings, " ")), nil
}
