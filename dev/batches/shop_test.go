package batches

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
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
		if s.requests++; s.requests == 2 {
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
	testutil.Equal(t, fmt.Sprint("the poisoned item: ", results[4].Err), results[4].Err != nil && !retry.GaveUp(results[4].Err), true)
	testutil.Equal(t, "items, requests, attempts", []int{len(reported), s.requests, rec.Done[0].Attempt}, []int{9, 4, 4})
}

func idOf(item string) string { return "id-" + strings.Trim(item, `"`) }
