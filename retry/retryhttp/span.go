package retryhttp

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"strconv"
)

const unknown = -1

// A span is the bytes of a resource from start up to end, out of total.
type span struct{ start, end, total int64 }

var (
	contentRange = regexp.MustCompile(`^(?i:bytes)\s+(\d+)-(\d+)/(\d+|\*)$`)
	unsatisfied  = regexp.MustCompile(`^(?i:bytes)\s+\*/(\d+)$`)
)

// spanOf returns what the body of a 200 or a 206 holds (RFC 9110, 14.4).
func spanOf(resp *http.Response) (span, error) {
	length := resp.ContentLength
	if length == 0 && resp.Body != http.NoBody && get(resp.Header, "Content-Length") == "" {
		length = unknown // a Base that is not net/http's has left it unset
	}
	if resp.StatusCode == http.StatusOK {
		return span{0, length, length}, nil
	}

	value := get(resp.Header, "Content-Range")
	fields := contentRange.FindStringSubmatch(value)
	if fields == nil {
		return span{}, fmt.Errorf("retryhttp: malformed Content-Range %q", value)
	}
	first, firstErr := strconv.ParseInt(fields[1], 10, 64)
	last, lastErr := strconv.ParseInt(fields[2], 10, 64)
	total, totalErr := int64(unknown), error(nil)
	if fields[3] != "*" {
		total, totalErr = strconv.ParseInt(fields[3], 10, 64)
	}
	switch {
	case errors.Join(firstErr, lastErr, totalErr) != nil, last == math.MaxInt64:
		return span{}, fmt.Errorf("retryhttp: malformed Content-Range %q: a number is too large", value)
	case last < first, total != unknown && total <= last:
		return span{}, fmt.Errorf("retryhttp: Content-Range %q contradicts itself", value)
	case length != unknown && length != last+1-first:
		return span{}, fmt.Errorf("retryhttp: Content-Range %q contradicts a Content-Length of %d", value, length)
	}
	return span{first, last + 1, total}, nil
}

// unsatisfiedTotal returns the length of the resource that a 416 gives.
func unsatisfiedTotal(h http.Header) (total int64, ok bool) {
	fields := unsatisfied.FindStringSubmatch(get(h, "Content-Range"))
	if fields == nil {
		return 0, false
	}
	total, err := strconv.ParseInt(fields[1], 10, 64)
	return total, err == nil
}
