package retry

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Settings is a policy whose numbers can be read from text: from a flag, an
// environment variable, or one string in a file. [Settings.SetMap] reads them from
// a mapping. Code sets the matchers and the hooks, and an operator changes the numbers:
//
//	attempts=5 base=200ms max=10s attempt-timeout=2s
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
// text with those four. A backoff behind a pointer is copied, never changed.
//
// Commas or white space, line breaks too, separate settings. Letter case, spaces
// around =, and - or _ in a key make no difference, so AttemptTimeout = 2S works.
// The last of a repeated key wins. What is not named is kept, so an empty text
// changes nothing. Later releases will read every text that this one reads.
type Settings struct{ Policy }

// Set applies text to s, and makes *Settings a [flag.Value]. An error matches
// [ErrInvalidPolicy], quotes the setting at fault, and leaves s unchanged.
func (s *Settings) Set(text string) error {
	d := s.draft()
	for _, setting := range splitSettings(text) {
		if err := d.applyText(setting); err != nil {
			return s.refuse(setting, err)
		}
	}
	s.Policy = d.Policy
	return nil
}

// Type returns "retry". With Set and String it makes *Settings a flag for pflag and cobra.
func (s *Settings) Type() string { return "retry" }

func (s *Settings) draft() draft {
	exponential, _ := backoffAs[Exponential](s.Backoff)
	return draft{Policy: s.Policy, exponential: exponential}
}

// mostQuoted is how many characters of a bad setting its error quotes.
const mostQuoted = 100

func (s *Settings) refuse(setting string, why error) error {
	quoted := fmt.Sprintf("%.*q", mostQuoted, setting)
	if utf8.RuneCountInString(setting) > mostQuoted {
		quoted += "..."
	}
	return fmt.Errorf("%s: %w: setting %s: %w", prefix(s.Name), ErrInvalidPolicy, quoted, why)
}

// UnmarshalText is [Settings.Set].
func (s *Settings) UnmarshalText(text []byte) error { return s.Set(string(text)) }

// MarshalText is [Settings.String].
func (s Settings) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// String returns the settings that are not zero, as [Settings.Set] reads them.
// It leaves out a backoff of a kind that text cannot describe.
func (s Settings) String() string {
	var out []string
	add := func(key string, set bool, value string) {
		if set {
			out = append(out, key+"="+value)
		}
	}
	addDuration := func(key string, d time.Duration) { add(key, d != 0, d.String()) }

	add("attempts", s.Attempts == Unlimited, "unlimited")
	add("attempts", s.Attempts != Unlimited && s.Attempts != 0, strconv.Itoa(s.Attempts))
	if e, ok := backoffAs[Exponential](s.Backoff); ok {
		addDuration("base", e.Base)
		addDuration("max", e.Max)
		add("factor", e.Factor != 0, strconv.FormatFloat(e.Factor, 'g', -1, 64))
		if e.Jitter.valid() { // a zero Exponential still differs from none, for which an adapter has its own
			add("jitter", e.Jitter != FullJitter || e == Exponential{}, jitterNames[e.Jitter])
		}
	}
	waits, _ := backoffAs[Schedule](s.Backoff)
	if c, ok := backoffAs[Constant](s.Backoff); ok {
		waits = Schedule{time.Duration(c)}
	}
	var texts []string
	for _, wait := range waits {
		texts = append(texts, wait.String())
	}
	add("wait", len(waits) > 0, strings.Join(texts, "/"))
	addDuration("attempt-timeout", s.AttemptTimeout)
	addDuration("max-elapsed", s.MaxElapsed)
	addDuration("max-retry-after", s.MaxRetryAfter)
	return strings.Join(out, " ")
}

var jitterNames = []string{FullJitter: "full", EqualJitter: "equal", NoJitter: "none"}

// backoffAs returns the B that b is or points to.
func backoffAs[B Backoff](b Backoff) (B, bool) {
	if p, ok := any(b).(*B); ok && p != nil {
		return *p, true
	}
	v, ok := b.(B)
	return v, ok
}
