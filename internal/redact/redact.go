// Package redact keeps secrets in URLs out of logs. A token may be in a URL's
// password, path or query, so only the scheme and the host are kept.
package redact

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/retrykit/retrykit/internal/errtree"
)

// Message returns err's message, with each URL cut to its scheme and host.
func Message(err error) string {
	message := errtree.Message(err)
	errtree.Contains(err, func(node error) bool {
		if e, ok := node.(*url.Error); ok { // whose URL may be relative, or invalid
			message = strings.ReplaceAll(message, strconv.Quote(e.URL), strconv.Quote(origin(e.URL)))
		}
		return false
	})
	return absoluteURL.ReplaceAllStringFunc(message, func(found string) string {
		trimmed := strings.TrimRight(found, ":;,.)'")
		return origin(trimmed) + found[len(trimmed):]
	})
}

// absoluteURL finds the URLs of errors that keep only a message.
var absoluteURL = regexp.MustCompile(`\b[a-zA-Z][a-zA-Z0-9+.-]*://[^\s"]+`)

func origin(text string) string {
	u, err := url.Parse(text)
	if err != nil || u.Scheme == "" {
		return "..."
	}
	return u.Scheme + "://" + u.Host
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
	if _, printsMore := err.(fmt.Formatter); printsMore {
		return messageOnly{err}
	}
	return err
}

// messageOnly keeps a handler's %+v to the message, which has been checked.
type messageOnly struct{ error }

func (e messageOnly) Unwrap() error { return e.error }
