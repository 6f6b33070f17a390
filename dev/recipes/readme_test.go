package recipes

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

var api = &http.Client{Transport: &retryhttp.Transport{Buffer: 1 << 20}}

func getJSON[T any](ctx context.Context, url string) (v T, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return v, err
	}
	resp, err := api.Do(req)
	if err != nil {
		return v, err
	}
	defer resp.Body.Close()
	if err := retryhttp.CheckStatus(resp); err != nil {
		return v, err
	}
	err = json.NewDecoder(resp.Body).Decode(&v)
	return v, err
}

func TestGetJSONOnABadDay(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			w.Header().Set("Content-Length", "6")
			_, _ = io.WriteString(w, "[1,")
		case 3:
			_, _ = io.WriteString(w, "[1, 2]")
		default:
			http.Error(w, "[]", http.StatusNotFound)
		}
	}))
	defer server.Close()

	numbers, err := getJSON[[]int](t.Context(), server.URL)
	testutil.OK(t, err)
	testutil.Equal(t, "numbers", numbers, []int{1, 2})
	_, err = getJSON[[]int](t.Context(), server.URL)
	testutil.Judges(t, "Status(404)", retryhttp.Status(http.StatusNotFound), err, true)
}
