package retryhttp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime/multipart"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

var megabyte = strings.Repeat("0123456789abcdef", 1<<16)

func TestBodiesAreReplayedWholeAndAcrossA307(t *testing.T) {
	var form bytes.Buffer
	parts := multipart.NewWriter(&form)
	testutil.OK(t, errors.Join(parts.WriteField("file", megabyte), parts.Close()))

	overBoth(t, func(t *testing.T, p protocol) {
		for name, tc := range map[string]struct {
			body io.Reader
			want string
		}{
			"bytes":     {bytes.NewReader([]byte(megabyte)), megabyte},
			"multipart": {bytes.NewBuffer(form.Bytes()), form.String()},
			"empty":     {strings.NewReader(""), ""},
			"NoBody":    {http.NoBody, ""},
			"nil":       {nil, ""},
		} {
			t.Run(name, func(t *testing.T) {
				whole := func(next http.HandlerFunc) http.HandlerFunc {
					return func(w http.ResponseWriter, r *http.Request) {
						if got, err := io.ReadAll(r.Body); err != nil || string(got) != tc.want || r.ContentLength != int64(len(got)) {
							t.Errorf("got %d bytes of %d, with Content-Length %d: %v", len(got), len(tc.want), r.ContentLength, err)
						}
						next(w, r)
					}
				}
				s := p.serve(t, reset, whole(busy), whole(reply(307, "", "Location", "/moved")), whole(busy), whole(ok))
				s.expect(t, request(t, http.MethodPut, s.URL, tc.body), isOK, 5)
			})
		}
	})
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestAStreamedGibibyteIsSentOnceInFlatMemory(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		size := int64(testutil.Size(40<<20, 1<<30)) // either is far more than the heap may grow
		before := testutil.LiveHeap()
		s := p.serve(t, func(w http.ResponseWriter, r *http.Request) {
			var received, grown int64
			for err := error(nil); err == nil; {
				var n int64
				n, err = io.CopyN(io.Discard, r.Body, size/8)
				received, grown = received+n, max(grown, testutil.LiveHeap()-before)
			}
			t.Logf("the heap grew by at most %d KiB", grown>>10)
			reply(503, fmt.Sprint(received, grown < 16<<20))(w, r)
		})
		rec := testutil.Record(&s.transport.Policy)

		s.expect(t, request(t, http.MethodPut, s.URL, io.LimitReader(zeros{}, size)), answer{503, fmt.Sprint(size, true)}, 1)
		logSays(t, rec, "no GetBody")
	})
}

func TestAFailingGetBodyKeepsBothErrors(t *testing.T) {
	s := protocol(1).serve(t, busy)
	req := request(t, http.MethodPut, s.URL, strings.NewReader("x"))
	req.GetBody = func() (io.ReadCloser, error) { return nil, io.ErrClosedPipe }

	_, err := fetch(s.transport, req)

	testutil.Matches(t, err, io.ErrClosedPipe)
	testutil.Equal(t, "status", testutil.Holds[*retryhttp.StatusError](t, err).StatusCode, 503)
}

func TestEveryRequestBodyIsClosed(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for name, tc := range map[string]struct {
		ctx      context.Context
		attempts int
		opened   int
	}{
		"retries":        {t.Context(), 4, 4},
		"invalid policy": {t.Context(), -1, 1},
		"ended context":  {ended, 4, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := protocol(1).serve(t, busy)
			s.refuseWhen(t, once())
			s.transport.Policy.Attempts = tc.attempts
			var open atomic.Int64 // net/http may close a body after it has returned
			opened := 0
			req := request(t, http.MethodPut, s.URL, nil).WithContext(tc.ctx)
			req.GetBody = func() (io.ReadCloser, error) {
				opened++
				open.Add(1)
				return &spiedBody{Reader: strings.NewReader("x"), onClose: func() { open.Add(-1) }}, nil
			}
			req.Body, _ = req.GetBody()

			if resp, err := s.transport.RoundTrip(req); err == nil {
				_ = resp.Body.Close()
			}

			testutil.Eventually(t, "every body is closed", func() bool { return open.Load() == 0 })
			testutil.Equal(t, "bodies opened", opened, tc.opened)
		})
	}
}

func TestTheCallersRequestIsUnchanged(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		s := p.serve(t, reply(429, ""), ok)
		s.transport.Policy.AttemptTimeout = time.Minute
		req := s.post(t)
		req.Header.Set("Accept", "text/plain")
		snapshot := func() string { return fmt.Sprintf("%#v %v", *req, req.URL) }
		before := snapshot()

		resp, err := s.transport.RoundTrip(req)

		testutil.OK(t, err)
		defer resp.Body.Close()
		testutil.Equal(t, "request", snapshot(), before)
	})
}

func TestOneTransportServesManyGoroutines(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		var arrivals counter
		s := p.serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			reply([]int{503, 429, 200}[arrivals.add(string(body))-1], string(body))(w, r)
		})
		s.transport.Policy.AttemptTimeout = time.Minute
		s.transport.Policy.Attempts = 1000 // since held retries are used up
		var wg sync.WaitGroup
		for i := range 16 * runtime.GOMAXPROCS(0) {
			wg.Go(func() {
				got, err := fetch(s.transport, request(t, http.MethodPut, s.URL, strings.NewReader(fmt.Sprint(i))))
				if err != nil || got != (answer{200, fmt.Sprint(i)}) {
					t.Errorf("request %d: %v, %v", i, got, err)
				}
			})
		}
		wg.Wait()
	})
}

func TestNoErrorOrLogRecordHoldsASecret(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		var out strings.Builder
		options := &slog.HandlerOptions{Level: slog.LevelDebug}
		logger := slog.New(slog.NewMultiHandler(slog.NewTextHandler(&out, options), slog.NewJSONHandler(&out, options)))
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			s := p.serve(t, reply(429, "hunter2", "Set-Cookie", "hunter2", "Retry-After", "hunter2"), abort)
			s.transport.Policy.Logger = logger
			req := request(t, method, s.URL+"?token=hunter2", nil)
			req.URL.User = url.UserPassword("ada", "hunter2")
			req.Header.Set("Authorization", "hunter2")

			_, err := s.transport.RoundTrip(req)
			fmt.Fprintf(&out, "%v %+[1]v\n", err)
		}
		if text := out.String(); strings.Contains(text, "hunter2") || !strings.Contains(text, "429") {
			t.Errorf("logged and returned:\n%s", text)
		}
	})
}

func TestASloppyBaseCausesNoPanic(t *testing.T) {
	var resp *http.Response
	transport := &retryhttp.Transport{
		Base:   roundTripFunc(func(*http.Request) (*http.Response, error) { return resp, nil }),
		Policy: retry.Policy{Backoff: retry.Constant(0), AttemptTimeout: time.Minute},
	}
	transport.CloseIdleConnections()
	_, err := fetch(transport, request(t, http.MethodGet, fakeURL, nil))
	if err == nil || !strings.Contains(err.Error(), "neither a response nor an error") {
		t.Errorf("with a nil response: %v", err)
	}

	resp = &http.Response{StatusCode: 503}
	got, err := fetch(transport, request(t, http.MethodGet, fakeURL, nil))
	testutil.OK(t, err)
	testutil.Equal(t, "with a nil body", got, answer{Status: 503})
}

func TestAGETThatSucceedsAtOnceAllocatesOnce(t *testing.T) {
	resp, req := &http.Response{StatusCode: 200, Body: http.NoBody}, request(t, http.MethodGet, fakeURL, nil)
	transport := &retryhttp.Transport{Base: roundTripFunc(func(*http.Request) (*http.Response, error) { return resp, nil })}
	testutil.Equal(t, "allocations", testing.AllocsPerRun(1000, func() { _, _ = transport.RoundTrip(req) }), 1)
}
