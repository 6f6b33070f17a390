package batches

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// A shop is what stands behind each wire format. It fails its second request as
// a whole, stores 3 items a request, and refuses the item "poison".
type shop struct {
	mu       sync.Mutex
	requests int
	stored   []string
}

type fate int

const (
	stored fate = iota
	throttled
	poisoned
)

// serve starts a server whose handler asks take for each item's fate.
func (s *shop) serve(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, take func(item string) fate)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests++
		if s.requests == 2 {
			w.Header().Set("X-Amzn-Errortype", "RequestThrottled")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		room := 3
		handle(w, r, func(item string) fate {
			if strings.Contains(item, "poison") {
				return poisoned
			}
			if room--; room < 0 {
				return throttled
			}
			s.stored = append(s.stored, item)
			return stored
		})
	}))
	t.Cleanup(server.Close)
	return server.URL
}

var items = []string{`"a"`, `"b"`, `"c"`, `"d"`, `"poison"`, `"e"`, `"f"`, `"g"`, `"h"`, `"i"`}

// audit fails unless every good item was stored once and has its own ID, and
// the client added no retries to ours.
func (s *shop) audit(t *testing.T, results []retry.Result[string], rec *testutil.Recorder) {
	var reported []string
	for i, result := range results {
		if result.Err == nil {
			testutil.Equal(t, "ID", result.Value, idOf(items[i]))
			reported = append(reported, items[i])
		}
	}
	testutil.Equal(t, "stored", s.stored, reported)
	testutil.Misses(t, results[4].Err)
	testutil.Judges(t, "GaveUp", retry.GaveUp, results[4].Err, false)
	testutil.Equal(t, "items, requests, attempts", []int{len(reported), s.requests, rec.Done[0].Attempt}, []int{9, 4, 4})
}

func idOf(item string) string { return "id-" + strings.Trim(item, `"`) }

// onBadDays fails unless send calls its items unknown after one request that may
// have been applied, and retries a dial that was refused.
func onBadDays(t *testing.T, send func(url string) []retry.Result[string]) {
	for name, answer := range map[string]func(http.ResponseWriter){
		"a lost reply":    func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"a 504":           func(w http.ResponseWriter) { w.WriteHeader(http.StatusGatewayTimeout) },
		"no answer":       func(http.ResponseWriter) {},
		"an empty answer": func(w http.ResponseWriter) { fmt.Fprint(w, "{}") },
	} {
		var requests atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { requests.Add(1); answer(w) }))
		for _, result := range send(server.URL) {
			testutil.Matches(t, result.Err, retry.ErrOutcomeUnknown)
		}
		server.Close()
		testutil.Equal(t, name+": requests", requests.Load(), 1)
	}
	refused := send("http://" + testutil.RefusingAddr(t))[0].Err
	testutil.Matches(t, refused, retry.ErrMaxAttempts)
	testutil.Misses(t, refused, retry.ErrOutcomeUnknown)
}
