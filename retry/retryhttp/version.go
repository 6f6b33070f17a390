package retryhttp

import (
	"net/http"
	"strings"
	"time"
)

// A version tells one sequence of a resource's bytes from any other.
type version struct {
	validator string    // for If-Range
	modified  time.Time // set if the validator is a date
	coding    string
	decoded   bool // net/http asked for gzip itself, and is decompressing
}

// versionOf reports whether resp has a strong validator (RFC 9110, 8.8.1). A date
// is one only if a later change could not have the same second (8.8.2.2), and
// only if there is no ETag (13.1.5).
func versionOf(resp *http.Response) (v version, strong bool) {
	v = version{validator: get(resp.Header, "Etag"), coding: codingOf(resp), decoded: resp.Uncompressed}
	if v.validator != "" {
		return v, !strings.HasPrefix(strings.ToUpper(v.validator), "W/")
	}
	v.validator = get(resp.Header, "Last-Modified")
	modified, err := parseDate(v.validator)
	sent, dateErr := parseDate(get(resp.Header, "Date"))
	v.modified = modified
	return v, err == nil && dateErr == nil && sent.Sub(modified) >= time.Second
}

func codingOf(resp *http.Response) string {
	if coding := strings.ToLower(get(resp.Header, "Content-Encoding")); coding != "identity" {
		return coding
	}
	return ""
}

// validatorIn returns resp's validator of v's kind, or "".
func (v version) validatorIn(resp *http.Response) string {
	if v.modified.IsZero() {
		return get(resp.Header, "Etag")
	}
	return get(resp.Header, "Last-Modified")
}

// contradictedBy reports whether resp has a validator of v's kind that is not v's.
func (v version) contradictedBy(resp *http.Response) bool {
	validator := v.validatorIn(resp)
	if validator == "" || validator == v.validator {
		return false
	}
	modified, err := parseDate(validator)
	return err != nil || !modified.Equal(v.modified)
}

// sameAs reports whether resp's bytes are of version v. A 206 must repeat the
// ETag, but may leave Last-Modified out (15.3.7).
func (v version) sameAs(resp *http.Response) bool {
	vouched := v.validatorIn(resp) != "" || (!v.modified.IsZero() && resp.StatusCode == http.StatusPartialContent)
	return vouched && !v.contradictedBy(resp) && codingOf(resp) == v.coding && resp.Uncompressed == v.decoded
}

// hidesCoding reports whether resp may hold bytes of another coding than v's,
// without saying so. A 206 or a 416 need not repeat Content-Encoding (15.3.7), and
// a server that compresses on the fly counts a range in the plain bytes.
func (v version) hidesCoding(resp *http.Response) bool {
	return v.coding != "" && codingOf(resp) == "" && resp.StatusCode != http.StatusOK && !v.contradictedBy(resp)
}
