package retryhttp

import (
	"net/http"
	"slices"
	"strings"

	"github.com/retrykit/retrykit/internal/adapter"
)

var keyHeaders = []string{"Idempotency-Key", "X-Idempotency-Key"}

// hasKey reports whether h has an idempotency key that is not blank.
func hasKey(h http.Header) bool {
	_, found := keyIn(h, 0)
	return found
}

// sendsKey is hasKey without an entry that has no value, which is not sent.
func sendsKey(h http.Header) bool {
	if len(h) == 0 {
		return false
	}
	_, found := keyIn(h, 1)
	return found
}

func keyIn(h http.Header, leastValues int) (key string, found bool) {
	for name, values := range h {
		isKey := slices.ContainsFunc(keyHeaders, func(key string) bool { return strings.EqualFold(name, key) })
		if isKey && len(values) >= leastValues && !slices.ContainsFunc(values, adapter.IsBlankKey) {
			return strings.Join(values, ","), true
		}
	}
	return "", false
}

// hideBlankKeys keeps net/http from replaying req by itself, as it would for a
// blank key when a reused connection dies. In lower case the header is still
// sent, but net/http does not see it. req must be our own shallow copy.
func hideBlankKeys(req *http.Request) *http.Request {
	for _, name := range keyHeaders {
		if values := req.Header[name]; slices.ContainsFunc(values, adapter.IsBlankKey) {
			req.Header = req.Header.Clone()
			delete(req.Header, name)
			req.Header[strings.ToLower(name)] = values
		}
	}
	return req
}
