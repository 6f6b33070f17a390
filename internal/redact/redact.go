// Package redact keeps secrets in URLs out of logs. A token may be in a URL's
// password, path or query, so only the scheme and the host are kept.
package redact

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/retrykit/retrykit/internal/errtree"
)

const dropped = "..."

// Message returns err's message, with each URL cut to its scheme and host.
func Message(err error) string { return Text(errtree.Message(err)) }

// The groups of urlStart, which are the ways in which a URL may begin.
const (
	inParseError = iota + 1
	inRequestError
	absolute
)

// urlStart finds where a URL begins.
var urlStart = regexp.MustCompile(`(?s)` +
	`(\bparse \\*".*\\*": )|` + // url.Parse's error, whose reason quotes a part of the URL
	`\b[A-Z][a-z-]+ ("(?:[^"\\]|\\.)*[/?@](?:[^"\\]|\\.)*"): |` + // a request's error, which quotes all of it
	`(\b[a-zA-Z][a-zA-Z0-9+.-]*://[^\s"]*)|` + // any other that is absolute
	`(\b[A-Z][a-z-]+ \\+"[^"]*[/?@]|/\S*\?|\?\S*=|[^\s"]*:[^\s"]*@)`) // what may be a part of one

// mostURLs keeps the time for a text in step with its length, since each URL may cost a
// look at all that follows it.
const mostURLs = 20

// Text returns text with each URL cut to its scheme and host. It drops the rest of the text
// where it cannot tell a URL's end or its host, and at a URL beyond mostURLs.
func Text(text string) string {
	var kept strings.Builder
	for urls := 0; ; urls++ {
		at := urlStart.FindStringSubmatchIndex(text)
		if at == nil {
			return kept.String() + text
		}
		group := 1
		for at[2*group] < 0 {
			group++
		}
		start, end := at[2*group], at[2*group+1]
		if urls == mostURLs {
			return kept.String() + text[:start] + dropped
		}
		shown, isClear := shorten(group, text[start:end], text[start:])
		kept.WriteString(text[:start] + shown)
		if !isClear {
			return kept.String()
		}
		text = text[end:]
	}
}

// shorten returns what is shown of found, which a group of urlStart has matched at the
// beginning of rest. It reports whether what follows found is sure to hold no part of it.
func shorten(group int, found, rest string) (shown string, isClear bool) {
	switch group {
	case inParseError:
		return `parse "...": invalid URL`, false
	case inRequestError:
		unquoted, err := strconv.Unquote(found)
		shown, isClear = origin(unquoted)
		return strconv.Quote(shown), isClear && err == nil
	case absolute:
		// A space or a quote may be part of a password or a query, so those may go on past it.
		if strings.Contains(rest, "?") || strings.Contains(rest[len(found):], "@") {
			if shown, isClear = origin(found); !isClear || !hasWholeHost(rest) {
				return dropped, false
			}
			return shown + " " + dropped, false
		}
		trimmed := strings.TrimRight(found, `:;,.)'\`)
		shown, isClear = origin(trimmed)
		return shown + found[len(trimmed):], isClear
	}
	return dropped, false
}

// origin returns a URL's scheme and host. It returns false if the URL is invalid, or if what
// seems to be its host may be the beginning of a password.
func origin(text string) (_ string, isClear bool) {
	u, err := url.Parse(text)
	switch {
	case err != nil || !hasWholeHost(text):
		return dropped, false
	case u.Host == "":
		return dropped, true
	}
	return u.Scheme + "://" + u.Host, true
}

// hasWholeHost is false for a text such as http://ann:12#34@host, where a password with a
// character that ends the host makes its beginning look like a port.
func hasWholeHost(text string) bool {
	_, rest, _ := strings.Cut(text, "//")
	end := strings.IndexAny(rest+"/", "/?# \t\r\n\"")
	return !strings.Contains(rest[:end], ":") || !strings.Contains(rest[end:], "@")
}

// Host returns u's host as it may be logged. u may be nil.
func Host(u *url.URL) string {
	switch {
	case u == nil:
		return ""
	case !hasWholeHost(u.String()):
		return dropped
	}
	return u.Host
}

// Error returns err as it may be logged. A handler can look into it only if its
// message has nothing to hide. It gives nil for nil.
func Error(err error) error {
	if err == nil {
		return nil
	}
	message := Message(err)
	if errtree.IsNil(err) || message != err.Error() {
		return errors.New(message)
	}
	switch err.(type) {
	case fmt.Formatter, json.Marshaler, encoding.TextMarshaler, slog.LogValuer:
		return messageOnly{err}
	}
	return err
}

// messageOnly keeps a handler to the message, which has been checked.
type messageOnly struct{ error }

func (e messageOnly) Unwrap() error { return e.error }
