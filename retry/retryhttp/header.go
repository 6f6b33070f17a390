package retryhttp

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// RetryAfter returns the wait that a Retry-After header asks for, in seconds or
// as a date in any of HTTP's three forms. A date is read against the local clock.
// It returns 0 if the header is absent, invalid or past, and the longest Duration
// if the wait is longer than that.
func RetryAfter(h http.Header) time.Duration {
	values, _ := lookup(h, "Retry-After")
	if len(values) == 0 {
		return 0
	}
	value := strings.TrimSpace(values[0])
	if strings.Trim(value, "0123456789") == "" {
		seconds, _ := strconv.ParseInt(value, 10, 64) // 0 if empty, the largest if too long
		if seconds > int64(math.MaxInt64/time.Second) {
			return math.MaxInt64
		}
		return time.Duration(seconds) * time.Second
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	return max(time.Until(date), 0)
}

// lookup finds a header entry in any case, which Header.Get does not, and tells
// an entry with no value from none.
func lookup(h http.Header, canonical string) (values []string, ok bool) {
	if values, ok = h[canonical]; ok {
		return values, true
	}
	for name, values := range h {
		if strings.EqualFold(name, canonical) {
			return values, true
		}
	}
	return nil, false
}
