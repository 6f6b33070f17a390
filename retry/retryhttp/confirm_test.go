package retryhttp_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
)

// unframed sends a body that only the closing of the connection ends.
func unframed(t *testing.T, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		testutil.OK(t, err)
		defer conn.Close()
		_, _ = fmt.Fprint(conn, "HTTP/1.0 200 OK\r\nETag: \"a\"\r\nAccept-Ranges: bytes\r\n\r\n", body)
	}
}

func TestResumeConfirmsTheEndOfABodyThatHasNoLength(t *testing.T) {
	ranges := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"a"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(digits))
	}
	for _, sent := range []string{"", "0123", digits} {
		s := protocol(1).serve(t, unframed(t, sent), ranges)
		s.transport.Resume = true
		s.expect(t, s.get(t), answer{200, digits}, 2)
	}
}
