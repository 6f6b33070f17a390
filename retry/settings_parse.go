package retry

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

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
