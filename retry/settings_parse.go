package retry

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// A draft is a policy that settings are part of the way through changing.
type draft struct {
	Policy
	exponential            Exponential
	named                  map[string]bool // by normalKey
	namesWait, namesGrowth bool
}

func newDraft(p Policy) *draft {
	d := &draft{Policy: p, named: map[string]bool{}}
	switch backoff := p.Backoff.(type) {
	case Exponential:
		d.exponential = backoff
	case *Exponential:
		if backoff != nil {
			d.exponential = *backoff
		}
	}
	return d
}

var (
	settingKeys = []string{
		"attempts", "base", "max", "factor", "jitter", "wait", "attempt-timeout", "max-elapsed", "max-retry-after",
	}
	growthKeys  = []string{"base", "max", "factor", "jitter"}
	jitterNames = []string{FullJitter: "full", EqualJitter: "equal", NoJitter: "none"}
)

var ignoredInKeys = strings.NewReplacer("-", "", "_", "")

// normalKey returns the one spelling of a key that apply knows.
func normalKey(key string) string {
	return ignoredInKeys.Replace(strings.ToLower(strings.TrimFunc(key, isSeparator)))
}

func (d *draft) applyText(setting string) error {
	key, value, ok := strings.Cut(setting, "=")
	if !ok {
		return errors.New("want key=value, such as attempts=5")
	}
	return d.apply(normalKey(key), value)
}

func (d *draft) apply(key, value string) (err error) {
	value = strings.ToLower(strings.TrimSpace(value))
	d.named[key] = true
	switch key {
	case "attempts":
		d.Attempts, err = parseAttempts(value)
	case "attempttimeout":
		d.AttemptTimeout, err = parseDuration(value, 0)
	case "maxelapsed":
		d.MaxElapsed, err = parseDuration(value, 0)
	case "maxretryafter":
		d.MaxRetryAfter, err = parseDuration(value, 0)
	case "base", "max", "factor", "jitter":
		err = d.exponential.apply(key, value)
		d.Backoff = d.exponential
		d.namesGrowth = true
	case "wait":
		d.Backoff, err = parseWaits(value)
		d.namesWait = true
	default:
		err = errors.New("want one of the keys attempts, attempt-timeout, max-elapsed, max-retry-after, " +
			"base, max, factor, jitter and wait")
	}
	if err == nil && d.namesWait && d.namesGrowth {
		return errors.New("want either wait, or base, max, factor and jitter")
	}
	return err
}

func (e *Exponential) apply(key, value string) (err error) {
	switch key {
	case "base":
		e.Base, err = parseDuration(value, 1)
	case "max":
		e.Max, err = parseDuration(value, 1)
	case "factor":
		e.Factor, err = strconv.ParseFloat(value, 64)
		if err != nil || e.Factor == 0 || !validFactor(e.Factor) {
			return errors.New("want a number of 1 or more, such as 1.5")
		}
	case "jitter":
		e.Jitter = Jitter(slices.Index(jitterNames, value))
		if !e.Jitter.valid() {
			return errors.New("want full, equal or none")
		}
	}
	return err
}

// mostQuoted is how many characters of a bad setting its error quotes.
const mostQuoted = 100

func (d *draft) refuse(setting string, why error) error {
	quoted := fmt.Sprintf("%.*q", mostQuoted, setting)
	if utf8.RuneCountInString(setting) > mostQuoted {
		quoted += "..."
	}
	return fmt.Errorf("%s: %w: setting %s: %w", prefix(d.Name), ErrInvalidPolicy, quoted, why)
}

// replaces reports whether d leaves nothing of an earlier setting of key.
func (d *draft) replaces(key string) bool {
	if key == "wait" {
		return d.namesWait || d.namesGrowth
	}
	return d.named[key] || (d.namesWait && slices.Contains(growthKeys, key))
}

// settings yields what has been applied to d, in the usual order and spelling.
func (d *draft) settings() iter.Seq2[string, string] {
	values := map[string]string{
		"attempts":        strconv.Itoa(d.Attempts),
		"base":            d.exponential.Base.String(),
		"max":             d.exponential.Max.String(),
		"factor":          strconv.FormatFloat(d.exponential.Factor, 'g', -1, 64),
		"jitter":          jitterNames[d.exponential.Jitter],
		"wait":            waitsText(d.Backoff),
		"attempt-timeout": d.AttemptTimeout.String(),
		"max-elapsed":     d.MaxElapsed.String(),
		"max-retry-after": d.MaxRetryAfter.String(),
	}
	if d.Attempts == Unlimited {
		values["attempts"] = "unlimited"
	}
	return func(yield func(key, value string) bool) {
		for _, key := range settingKeys {
			if d.named[normalKey(key)] && !yield(key, values[key]) {
				return
			}
		}
	}
}

func waitsText(b Backoff) string {
	if constant, ok := b.(Constant); ok {
		return time.Duration(constant).String()
	}
	schedule, _ := b.(Schedule)
	var waits []string
	for _, wait := range schedule {
		waits = append(waits, wait.String())
	}
	return strings.Join(waits, "/")
}

func isSeparator(r rune) bool { return r == ',' || r == '\ufeff' || unicode.IsSpace(r) }

var keyAndEquals = regexp.MustCompile(`[\w-]+[\s\pZ]*=`)

// splitSettings cuts text before each key, and not at each separator, so that the
// error for max=1 s or factor=1,5 can quote all of it.
func splitSettings(text string) (settings []string) {
	start := 0
	for _, key := range append(keyAndEquals.FindAllStringIndex(text, -1), []int{len(text)}) {
		before := text[start:key[0]]
		if key[0] < len(text) && before != "" && strings.TrimRightFunc(before, isSeparator) == before {
			continue // no separator, so this is no new setting
		}
		if setting := strings.TrimFunc(before, isSeparator); setting != "" {
			settings = append(settings, setting)
		}
		start = key[0]
	}
	return settings
}

func parseAttempts(value string) (int, error) {
	if value == "unlimited" {
		return Unlimited, nil
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 {
		return 0, errors.New("want a whole number of 1 or more, which counts the first try, or unlimited")
	}
	return n, nil
}

func parseDuration(value string, least time.Duration) (time.Duration, error) {
	d, err := time.ParseDuration(value)
	switch {
	case err != nil:
		return 0, errors.New("want a duration with its unit and no space, such as 200ms, 1s or 1m30s")
	case d < least && least > 0:
		return 0, errors.New("want a duration above 0, such as 200ms")
	case d < least:
		return 0, errors.New("want a duration of 0 or more, such as 2s")
	}
	return d, nil
}

func parseWaits(value string) (Backoff, error) {
	var waits Schedule
	for field := range strings.SplitSeq(value, "/") {
		wait, err := parseDuration(strings.TrimSpace(field), 0)
		if err != nil {
			return nil, fmt.Errorf("%w, or several with / between them", err)
		}
		waits = append(waits, wait)
	}
	if len(waits) == 1 {
		return Constant(waits[0]), nil
	}
	return waits, nil
}
