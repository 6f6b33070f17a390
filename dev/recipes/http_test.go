package recipes

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

const lostReply = 0

// failingOnce starts a server that answers with status, and after that with 200.
// It returns the bodies that it gets.
func failingOnce(t *testing.T, status int) (url string, bodies chan string) {
	bodies = make(chan string, 20)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		testutil.Equal(t, "Content-Length", r.ContentLength, int64(len(body)))
		bodies <- string(body)
		switch {
		case len(bodies) > 1:
		case status == lostReply:
			panic(http.ErrAbortHandler)
		default:
			w.WriteHeader(status)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, bodies
}

func statusOf(t *testing.T) func(*http.Response, error) int {
	return func(resp *http.Response, err error) int {
		testutil.OK(t, err)
		testutil.OK(t, resp.Body.Close())
		return resp.StatusCode
	}
}

func putFile(ctx context.Context, client *http.Client, url string, file *os.File) (*http.Response, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPut, url, http.NoBody)
	if err != nil {
		return nil, err
	}
	if size := info.Size(); size > 0 {
		open := func() io.ReadCloser { return io.NopCloser(io.NewSectionReader(file, 0, size)) }
		req.Body, req.ContentLength = open(), size
		req.GetBody = func() (io.ReadCloser, error) { return open(), nil }
	}
	return client.Do(req)
}

func TestAFileIsUploadedWholeEachTime(t *testing.T) {
	for _, content := range []string{"contents", "", strings.Repeat("x", 10<<20)} {
		for _, status := range []int{503, lostReply} {
			name := filepath.Join(t.TempDir(), "file")
			testutil.OK(t, os.WriteFile(name, []byte(content), 0o600))
			file, err := os.Open(name)
			testutil.OK(t, err)
			url, bodies := failingOnce(t, status)

			got := statusOf(t)(putFile(t.Context(), &http.Client{Transport: &retryhttp.Transport{}}, url, file))

			testutil.OK(t, file.Close())
			testutil.Equal(t, "status", got, 200)
			testutil.Whole(t, <-bodies, content)
			testutil.Whole(t, <-bodies, content)
		}
	}
}

var llmClient = &http.Client{Transport: &retryhttp.Transport{
	Idempotent: func(r *http.Request) bool { return r.Method == http.MethodGet || r.URL.Path == "/v1/messages" },
	Policy:     retry.Policy{If: retry.Any(retryhttp.Transient, retryhttp.Status(529))},
}}

func TestOnlyThePOSTsThatAreNamedAreRetried(t *testing.T) {
	for path, want := range map[string]int{"/v1/messages": 200, "/v1/batches": 529} {
		url, _ := failingOnce(t, 529)
		testutil.Equal(t, path, statusOf(t)(llmClient.Post(url+path, "application/json", strings.NewReader("{}"))), want)
	}
}

func TestOnlyThePOSTsThatAreNamedAreSentAgainAfterALostReply(t *testing.T) {
	url, _ := failingOnce(t, lostReply)
	testutil.Equal(t, "status", statusOf(t)(llmClient.Post(url+"/v1/messages", "application/json", strings.NewReader("{}"))), 200)
	url, _ = failingOnce(t, lostReply)
	_, err := llmClient.Post(url+"/v1/batches", "application/json", strings.NewReader("{}"))
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
}

var githubRetries = retry.Any(retryhttp.Transient, retry.Where(func(e *retryhttp.StatusError) bool {
	return e.StatusCode == http.StatusForbidden && e.RetryAfter() > 0
}))

func TestOnlyA403ThatNamesAWaitIsARateLimit(t *testing.T) {
	limited := &retryhttp.StatusError{StatusCode: 403, Header: http.Header{"Retry-After": {"60"}}}
	testutil.Judges(t, "githubRetries", githubRetries, limited, true)
	testutil.Judges(t, "githubRetries", githubRetries, status(403), false)
}

type fakeServer func(*http.Request) *http.Response

func (f fakeServer) RoundTrip(r *http.Request) (*http.Response, error) { return f(r), nil }

func TestWaitsOutThrottling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		client := &http.Client{Transport: &retryhttp.Transport{Base: fakeServer(func(*http.Request) *http.Response {
			if time.Since(start) < 30*time.Second {
				return &http.Response{StatusCode: 429, Header: http.Header{"Retry-After": {"30"}}}
			}
			return &http.Response{StatusCode: 200}
		})}}

		resp, err := client.Get("http://api.invalid") // takes 30 s, all of them virtual
		if err != nil || resp.StatusCode != 200 {
			t.Fatal(resp, err)
		}
	})
}
