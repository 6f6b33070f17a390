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

// endAt fills in the end of a span that reaches to the end of its resource.
func (s *span) endAt(total int64) {
	s.end = total
	s.total = total
}

var (
	contentRange = regexp.MustCompile(`^(?i:bytes)\s+(\d+)-(\d+)/(\d+|\*)$`)
	unsatisfied  = regexp.MustCompile(`^(?i:bytes)\s+\*/(\d+)$`)
)

// errUnclearSpan is for a response that does not say beyond doubt which bytes it holds.
var errUnclearSpan = errors.New("retryhttp: the response does not say clearly which bytes it holds")

// spanOf returns what the body of a 200 or a 206 holds (RFC 9110, 14.4).
func spanOf(resp *http.Response) (span, error) {
	length := resp.ContentLength
	if length == 0 && resp.Body != http.NoBody && get(resp.Header, "Content-Length") == "" {
		length = unknown // a Base that is not net/http's has left it unset
	}
	value := get(resp.Header, "Content-Range")
	if resp.StatusCode == http.StatusOK && value == "" {
		return span{0, length, length}, nil
	}

	got, err := parseContentRange(value, length)
	// Content-Range has no meaning in a 200, though some servers send a part that
	// way. Nor does it count the bytes that net/http has decompressed.
	isWhole := err == nil && got.start == 0 && got.end == got.total
	switch {
	case resp.Uncompressed && isWhole:
		return span{0, unknown, unknown}, nil
	case resp.Uncompressed, resp.StatusCode == http.StatusOK && !isWhole:
		return span{}, fmt.Errorf("%w: status %d, Content-Range %.80q", errUnclearSpan, resp.StatusCode, value)
	}
	return got, err
}

// mostReadAhead bounds the memory that dropFalseRange takes.
const mostReadAhead = 1 << 20

// dropFalseRange removes the Content-Range of a 200 whose body proves to be longer
// than that range. The status is then the one to believe.
func dropFalseRange(resp *http.Response) error {
	claimed, err := parseContentRange(get(resp.Header, "Content-Range"), unknown)
	if err != nil || resp.StatusCode != http.StatusOK {
		return nil
	}
	length := claimed.end - claimed.start
	longer := resp.ContentLength > length
	if resp.ContentLength == unknown && length < mostReadAhead {
		if err := buffer(resp, length+1); err != nil {
			return err
		}
		longer = !isBufferedWhole(resp.Body)
	}
	if longer {
		resp.Header.Del("Content-Range")
	}
	return nil
}

// parseContentRange checks value against the body's length, which may be unknown.
func parseContentRange(value string, length int64) (span, error) {
	fields := contentRange.FindStringSubmatch(value)
	if fields == nil {
		return span{}, fmt.Errorf("retryhttp: malformed Content-Range %.80q", value)
	}
	first, firstErr := strconv.ParseInt(fields[1], 10, 64)
	last, lastErr := strconv.ParseInt(fields[2], 10, 64)
	total := int64(unknown)
	var totalErr error
	if fields[3] != "*" {
		total, totalErr = strconv.ParseInt(fields[3], 10, 64)
	}
	switch {
	case errors.Join(firstErr, lastErr, totalErr) != nil, last == math.MaxInt64:
		return span{}, fmt.Errorf("retryhttp: malformed Content-Range %.80q: a number is too large", value)
	case last < first, total != unknown && total <= last:
		return span{}, fmt.Errorf("retryhttp: Content-Range %.80q contradicts itself", value)
	case length != unknown && length != last+1-first:
		return span{}, fmt.Errorf("retryhttp: Content-Range %.80q contradicts a Content-Length of %d", value, length)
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
