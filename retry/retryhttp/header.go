package retryhttp

import (
	"math"
	"net/http"
	"regexp"
	"strings"
	"time"
)

var (
	millisecondHeaders = []string{"Retry-After-Ms", "X-Ms-Retry-After-Ms", "X-Amz-Retry-After"}
	waitHeaders        = append([]string{"Retry-After"}, millisecondHeaders...)
)

// RetryAfter returns the wait that a response's headers ask for, or 0 if they ask
// for none. A header that is invalid, or names a time that has passed, is ignored.
//
// It first reads the milliseconds in Retry-After-Ms, X-Ms-Retry-After-Ms and
// X-Amz-Retry-After, and then Retry-After. That may hold seconds, with a fraction
// too, or a date in any of HTTP's three forms. A date is measured from the
// response's Date, so that the server's clock may be wrong, or else from now.
// A wait too long for a Duration is the longest Duration.
func RetryAfter(h http.Header) time.Duration {
	for _, name := range millisecondHeaders {
		if wait := decimal(get(h, name), "ms"); wait > 0 {
			return wait
		}
	}
	value := get(h, "Retry-After")
	if wait := decimal(value, "s"); wait > 0 || value == "" {
		return wait
	}
	date, err := parseDate(value)
	if err != nil {
		return 0
	}
	now, err := parseDate(get(h, "Date"))
	if err != nil {
		now = time.Now()
	}
	return max(date.Sub(now), 0)
}

var isDecimal = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)$`).MatchString

// decimal returns 0 unless value is a plain decimal number.
func decimal(value, unit string) time.Duration {
	if !isDecimal(value) {
		return 0
	}
	wait, err := time.ParseDuration(value + unit)
	if err != nil { // only an overflow is left
		return math.MaxInt64
	}
	return wait
}

// parseDate is http.ParseTime, which wants its GMT in upper case.
func parseDate(value string) (time.Time, error) { return http.ParseTime(strings.ToUpper(value)) }

// forbidsRetry reports whether a response says that a retry would fail too.
func forbidsRetry(h http.Header) bool {
	return strings.EqualFold(get(h, "X-Should-Retry"), "false") ||
		strings.EqualFold(get(h, "Stripe-Should-Retry"), "false")
}

// invitesRetry reports whether a response says that a retry may succeed.
func invitesRetry(h http.Header) bool {
	return get(h, "Retry-After") != "" || RetryAfter(h) > 0 ||
		isTrue(h, "X-Should-Retry") || isTrue(h, "Stripe-Should-Retry")
}

func isTrue(h http.Header, canonical string) bool {
	return strings.EqualFold(get(h, canonical), "true")
}

// get is Header.Get, trimmed, for a name that may be stored in any case.
func get(h http.Header, canonical string) string {
	values, ok := h[canonical]
	if !ok {
		for name, other := range h {
			if strings.EqualFold(name, canonical) {
				values = other
			}
		}
	}
	if len(values) == 0 {
		return ""
	}
	return strings.TrimSpace(values[0])
}
