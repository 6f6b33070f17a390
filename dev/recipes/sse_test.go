package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tmaxmax/go-sse"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

type onBytes func()

func (f onBytes) Write(p []byte) (int, error) { f(); return len(p), nil }

func events(client *http.Client, req *http.Request) iter.Seq2[sse.Event, error] {
	p := retry.Policy{
		If: retryhttp.Transient, Idempotent: true,
		Attempts: retry.Unlimited, AttemptTimeout: time.Minute, MaxRetryAfter: time.Minute,
	}
	return retry.Stream(req.Context(), p, "", func(ctx context.Context, id string, feed *retry.Feed[sse.Event, string]) (err error) {
		req := req.Clone(ctx)
		if req.GetBody != nil {
			if req.Body, err = req.GetBody(); err != nil {
				return err
			}
		} else if req.Body != nil && req.Body != http.NoBody {
			return retry.Permanent(errors.New("the request's body cannot be sent again, since it has no GetBody"))
		}
		if id != "" {
			req.Header.Set("Last-Event-ID", id)
		}
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if err := retryhttp.CheckStatus(resp); err != nil || resp.StatusCode == http.StatusNoContent {
			return err // a 204 says that there is no more
		}
		if kind := resp.Header.Get("Content-Type"); !strings.HasPrefix(strings.ToLower(kind), "text/event-stream") {
			return fmt.Errorf("not an event stream: %q", kind)
		}
		body := io.TeeReader(resp.Body, onBytes(func() { feed.Skip(id) })) // any byte is a heartbeat
		for event, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: 16 << 20}) {
			if err != nil {
				return err
			}
			id = cmp.Or(event.LastEventID, id)
			if event.Data == "" || event.Type == "ping" {
				feed.Skip(id)
			} else if !feed.Send(event, id) {
				return nil
			}
		}
		return io.ErrUnexpectedEOF
	})
}

// listen gives the data of the events from a server that answers with each body in
// turn and then with a 204, and the Last-Event-ID of each request. It takes no real time.
func listen(t *testing.T, kind string, bodies ...io.Reader) (data, ids []string, err error) {
	client := &http.Client{Transport: fakeServer(func(r *http.Request) *http.Response {
		ids = append(ids, fmt.Sprint(r.Header["Last-Event-Id"]))
		if len(ids) > len(bodies) {
			return &http.Response{StatusCode: http.StatusNoContent}
		}
		return &http.Response{StatusCode: 200, Header: http.Header{"Content-Type": {kind}}, Body: io.NopCloser(bodies[len(ids)-1])}
	})}
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://events.invalid", nil)
	got, err := collect(events(client, req))
	for _, event := range got {
		data = append(data, event.Data)
	}
	return data, ids, err
}

func TestServerSentEventsAsTheSpecAllowsThem(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for name, tc := range map[string]struct {
		body, resumeAt, says string
		data                 []string
	}{
		"a line of 1 MiB":              {"id: 1\ndata: " + long + "\n\n", "[1]", "", []string{long}},
		"CR line ends":                 {"id: 1\rdata: a\rdata: b\r\rid: 2\rdata: c\r\r", "[2]", "", []string{"a\nb", "c"}},
		"a byte order mark":            {"\ufeffid: 1\ndata: a\n\n", "[1]", "", []string{"a"}},
		"a ping with no ID":            {"id: 1\ndata: a\n\nevent: ping\ndata: {}\n\n", "[1]", "", []string{"a"}},
		"an ID with NUL":               {"id: 1\ndata: a\n\nid: 2\x00\n\n", "[1]", "", []string{"a"}},
		"a bookmark":                   {"retry: 1\nid: 7\n\n", "[7]", "", nil},
		"an empty answer":              {"", "[]", "", nil},
		"an event's own ID is missing": {"id: 1\ndata: a\n\ndata: b\n\n", "[]", "repeat an item", []string{"a", "b"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			data, ids, err := listen(t, "Text/Event-Stream; charset=utf-8", strings.NewReader(tc.body))
			testutil.Equal(t, name, data, tc.data)
			testutil.Equal(t, name+": the first and the last Last-Event-ID", []string{ids[0], ids[len(ids)-1]}, []string{"[]", tc.resumeAt})
			if (err == nil) != (tc.says == "") || !strings.Contains(fmt.Sprint(err), tc.says) {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}

type slowReader struct{ io.Reader }

func (r slowReader) Read(p []byte) (int, error) {
	time.Sleep(40 * time.Second)
	return r.Reader.Read(p[:2])
}

func TestABareCommentIsAHeartbeatAndHTMLIsFinal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data, _, err := listen(t, "text/event-stream", slowReader{strings.NewReader(":\n:\n:\nid: 1\ndata: a\n\n")})
		testutil.OK(t, err)
		testutil.Equal(t, "events", data, []string{"a"})

		_, ids, err := listen(t, "text/html", strings.NewReader("<p>Sign in"))
		testutil.Equal(t, fmt.Sprint("requests before ", err), len(ids), 1)
		testutil.Misses(t, err)
	})
}

func TestServerSentEventsThatAreCutAtAnyByteComeOnce(t *testing.T) {
	const first, second = "id: 10\r\ndata: a\r\ndata: b\r\n\r\n", "data: c\nid: 11\n\n"
	var cuts sync.WaitGroup
	for at := range len(first + second) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			if r.Header.Get("Last-Event-ID") == "11" {
				w.WriteHeader(http.StatusNoContent)
			}
			fmt.Fprint(w, map[string]string{"": first + second, "10": second}[r.Header.Get("Last-Event-ID")])
		}))
		defer server.Close()
		const headers = len("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nDate: Sun, 27 Dec 2026 12:00:00 GMT\r\nContent-Length: 45\r\n\r\n")
		proxy := testutil.NewProxy(t, server.Listener.Addr().String(), testutil.RandomPlan(0, 1, int64(headers+at), int64(headers+at), testutil.Cut))
		cuts.Go(func() {
			req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+proxy.Addr, nil)
			got, err := collect(events(server.Client(), req))
			testutil.Equal(t, fmt.Sprint("cut at ", at), fmt.Sprint(got, err, proxy.Faults.Load()), "[{10  a\nb} {11  c}] <nil> 1")
		})
	}
	cuts.Wait()
}
