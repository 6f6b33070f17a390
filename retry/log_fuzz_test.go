package retry_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// secret is in no other part of a message.
const secret = "S3CR3T"

var urlForms = []string{
	"https://ann:%[1]s@host/path?q=%[2]s", "HTTP://ann:%[1]s@host:8080?%[2]s", "postgres://ann:%[1]s@[::1]/db",
	"https://host/a b/c?token=%[2]s#top", "//ann:%[1]s@host/?q=%[2]s", "/path?q=%[2]s", "http://:%[1]s@host",
}

// carriers are the ways in which a URL gets into an error.
var carriers = []func(text string) error{
	func(text string) error { _, err := url.Parse(text); return err },
	func(text string) error { return &url.Error{Op: "Get", URL: text, Err: io.EOF} },
	func(text string) error { return &url.Error{Op: "Propfind", URL: text, Err: io.EOF} },
	func(text string) error { return ifAbsolute(text, fmt.Errorf("GET %s: 503", text)) },
	func(text string) error { return ifAbsolute(text, fmt.Errorf("cannot reach %q (refused)", text)) },
	func(text string) error { // a client, whose error names the host that it took from the URL
		_, err := (&http.Client{Transport: failingTransport{}}).Get(text)
		return err
	},
}

// ifAbsolute returns nil for a relative URL, which nothing tells from other text.
func ifAbsolute(text string, err error) error {
	if strings.HasPrefix(text, "/") {
		return nil
	}
	return err
}

type failingTransport struct{}

func (failingTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	return nil, fmt.Errorf("dial tcp %s: refused", r.URL.Host)
}

var wrappers = []func(error) error{
	func(err error) error { return err },
	func(err error) error { return fmt.Errorf("loading: %w", err) },
	func(err error) error { return fmt.Errorf("loading: %v (after 3 tries)", err) },
	func(err error) error { return fmt.Errorf("loading: %q", err) },
	func(err error) error { return errors.Join(errors.New(`see "https://host/help"`), err, err) },
}

func FuzzTheLogHoldsNoPasswordOrQuery(f *testing.F) {
	for _, middle := range []string{"", "#", " ", "/", "?", "@", `"`, `": `, "%zz", "\n", ":", "\\", "@host#", "@host/ ", "\xff", "'", ") ", "://", "é"} {
		f.Add(middle, middle)
	}
	f.Fuzz(func(t *testing.T, inPassword, inQuery string) {
		for _, form := range urlForms {
			text := fmt.Sprintf(form+"%.0[1]s%.0[2]s", secret+inPassword+secret, secret+inQuery+secret)
			for i, carry := range carriers {
				if failure := carry(text); failure != nil {
					for j, wrap := range wrappers {
						if log := logOf(t, wrap(failure)); strings.Contains(strings.ToUpper(log), secret) {
							t.Fatalf("%q, by carrier %d and wrapper %d: %s", text, i, j, log)
						}
					}
				}
			}
		}
	})
}

func logOf(t *testing.T, failure error) string {
	var out strings.Builder
	logger := slog.New(slog.NewJSONHandler(&out, nil))
	err := retry.Run(t.Context(), retry.Policy{Attempts: 2, Backoff: noWait, Logger: logger}, testutil.Always(failure).Run)
	logger.Error("failed", "error", err)
	return out.String()
}

func TestWhatTheLogKeepsOfAnError(t *testing.T) {
	for message, want := range map[string]string{
		`Get "https://ann:***@host:8080/a?b=c d": dial tcp: refused`: `Get "https://host:8080": dial tcp: refused`,
		`Get "https://host/users/ann@example.com": EOF`:              `Get "https://host": EOF`,
		`Get "http://ann:12#34@host": dial tcp ann:12: refused`:      `Get "..."`,
		`GET https://host/a/b: 503, and so is http://other/c.`:       `GET https://host: 503, and so is http://other.`,
		`GET https://host/a?b=c d: 503`:                              `GET https://host ...`,
		`no user "ann@example.com": is the table "a/b" there?`:       `no user "ann@example.com": is the table "a/b" there?`,
		`cannot parse "x" as "2006"`:                                 `cannot parse "x" as "2006"`,
	} {
		var first struct{ Error string }
		testutil.OK(t, json.NewDecoder(strings.NewReader(logOf(t, errors.New(message)))).Decode(&first))
		testutil.Equal(t, "logged", first.Error, want)
	}
}

// Each URL may cost a look at all the text after it, so their number must be bounded.
func TestTheLogEndsAMessageAfter20URLs(t *testing.T) {
	const line = "GET https://host/" + secret + ": 503\n"
	whole := strings.Repeat("GET https://host: 503\n", 20)
	for urls, want := range map[int]string{20: whole, 21: whole + "GET ...", 10_000: whole + "GET ..."} {
		var first struct{ Error string }
		testutil.OK(t, json.NewDecoder(strings.NewReader(logOf(t, errors.New(strings.Repeat(line, urls))))).Decode(&first))
		testutil.Equal(t, fmt.Sprint("of ", urls, " URLs"), first.Error, want)
	}
}
