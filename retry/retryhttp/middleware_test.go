package retryhttp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

const signal = "Retries-Exhausted"

func exhaust(ctx context.Context) {
	_ = retry.Run(ctx, retry.Policy{Attempts: 2, Backoff: retry.Constant(0)}, testutil.Always(errCut).Run)
}

func behindMiddleware(h http.HandlerFunc) http.HandlerFunc { return retryhttp.Middleware(h).ServeHTTP }

func TestWhenMiddlewareAddsTheSignal(t *testing.T) {
	exhausted := func(then http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { exhaust(r.Context()); then(w, r) }
	}
	overBoth(t, func(t *testing.T, p protocol) {
		for name, tc := range map[string]struct {
			handler http.HandlerFunc
			want    string
		}{
			"408":             {exhausted(reply(408, "")), "true"},
			"429":             {exhausted(reply(429, "")), "true"},
			"500":             {exhausted(reply(500, "")), "true"},
			"599":             {exhausted(reply(599, "")), "true"},
			"200":             {exhausted(ok), ""},
			"404":             {exhausted(reply(404, "")), ""},
			"not exhausted":   {busy, ""},
			"its own signal":  {exhausted(reply(503, "", signal, "false")), "false"},
			"its Retry-After": {exhausted(func(w http.ResponseWriter, r *http.Request) { w.Header()["retry-after"] = []string{"1"}; busy(w, r) }), ""},
			"after a 103":     {func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(103); exhausted(busy)(w, r) }, "true"},
			"two middlewares": {func(w http.ResponseWriter, r *http.Request) {
				behindMiddleware(exhausted(ok))(httptest.NewRecorder(), r)
				busy(w, r)
			}, "true"},
		} {
			s := p.serve(t, behindMiddleware(tc.handler))
			req := s.get(t)
			req.Header.Set(signal, "true")
			resp, err := s.base.RoundTrip(req)
			testutil.OK(t, err)
			testutil.OK(t, resp.Body.Close())
			testutil.Equal(t, name, strings.Join(resp.Header.Values(signal), ","), tc.want)
		}
	})
}

func TestAStatusThatComesTooLateGetsNoSignal(t *testing.T) {
	for name, answer := range map[string]func(http.ResponseWriter){
		"WriteHeader": func(w http.ResponseWriter) { w.WriteHeader(200) },
		"Write":       func(w http.ResponseWriter) { _, _ = w.Write([]byte("ok")) },
		"WriteString": func(w http.ResponseWriter) { _, _ = io.WriteString(w, "ok") },
	} {
		w := httptest.NewRecorder()
		behindMiddleware(func(w http.ResponseWriter, r *http.Request) { answer(w); exhaust(r.Context()); w.WriteHeader(503) })(w, httptest.NewRequest("GET", "/", nil))
		testutil.Equal(t, name, w.Header().Get(signal), "")
	}
}

func TestWhatATransportMakesOfTheSignal(t *testing.T) {
	for name, tc := range map[string]struct {
		value, method string
		policy        retry.Policy
		requests      int64
		reason        error
		passedOn      string
	}{
		"true":         {"true", "GET", retry.Policy{}, 1, retry.ErrAlreadyRetried, "true"},
		"TRUE":         {"TRUE", "GET", retry.Policy{}, 1, retry.ErrAlreadyRetried, "true"},
		"1":            {"1", "GET", retry.Policy{}, 2, nil, ""},
		"one attempt":  {"true", "GET", retry.Policy{Attempts: 1}, 1, retry.ErrMaxAttempts, "true"},
		"a POST":       {"true", "POST", retry.Policy{}, 1, nil, "true"},
		"a POST, none": {"false", "POST", retry.Policy{}, 1, nil, ""},
		"unlimited":    {"true", "GET", retry.Policy{MaxElapsed: time.Minute}, 2, nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := protocol(1).serve(t, reply(503, "", signal, tc.value), ok)
			s.transport.Policy = tc.policy
			w := httptest.NewRecorder()
			behindMiddleware(func(w http.ResponseWriter, r *http.Request) {
				resp, err := s.transport.RoundTrip(request(t, tc.method, s.URL, nil).WithContext(r.Context()))
				testutil.OK(t, err)
				testutil.OK(t, resp.Body.Close())
				if tc.reason != nil {
					err := retryhttp.CheckStatus(resp)
					testutil.Matches(t, err, tc.reason)
					testutil.Judges(t, "GaveUp", retry.GaveUp, err, true)
					testutil.Judges(t, "Transient", retryhttp.Transient, err, true)
				}
				w.WriteHeader(http.StatusBadGateway)
			})(w, httptest.NewRequest("GET", "/", nil))
			testutil.Equal(t, "requests", s.requests.Load(), tc.requests)
			testutil.Equal(t, "passed on", w.Header().Get(signal), tc.passedOn)
		})
	}
}

func TestAResumeObeysTheSignal(t *testing.T) {
	transport, requests := canning(t, canned{byETag, "0123", errCut}, canned{"503|Retries-Exhausted: true", "", nil})
	_, err := fetch(transport, request(t, http.MethodGet, fakeURL, nil))
	testutil.Matches(t, err, retry.ErrAlreadyRetried)
	testutil.Equal(t, "requests", len(*requests), 2)
}

func abilities(w http.ResponseWriter) [3]bool {
	_, flushes := w.(http.Flusher)
	_, hijacks := w.(http.Hijacker)
	_, reads := w.(io.ReaderFrom)
	return [3]bool{flushes, hijacks, reads}
}

func TestAWriterHasTheAbilitiesThatItHasWithoutMiddleware(t *testing.T) {
	type (
		W = http.ResponseWriter
		F = http.Flusher
		H = http.Hijacker
		R = io.ReaderFrom
	)
	for _, w := range []W{
		struct{ W }{}, struct {
			W
			F
		}{}, struct {
			W
			H
		}{}, struct {
			W
			R
		}{},
		struct {
			W
			F
			H
		}{}, struct {
			W
			F
			R
		}{}, struct {
			W
			H
			R
		}{}, struct {
			W
			F
			H
			R
		}{},
	} {
		behindMiddleware(func(inner http.ResponseWriter, _ *http.Request) {
			testutil.Equal(t, fmt.Sprintf("%T", w), abilities(inner), abilities(w))
			testutil.Matches(t, inner.(http.Pusher).Push("/", nil), http.ErrNotSupported)
		})(w, httptest.NewRequest("GET", "/", nil))
	}
}

func TestResponseControllerAndTheOlderMethodsReachTheServer(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		gone := make(chan struct{})
		s := p.serve(t, behindMiddleware(func(w http.ResponseWriter, _ *http.Request) {
			defer close(gone)
			c := http.NewResponseController(w)
			closed := w.(interface{ CloseNotify() <-chan bool }).CloseNotify()
			testutil.Equal(t, "errors", errors.Join(c.SetWriteDeadline(time.Now().Add(time.Hour)), c.EnableFullDuplex(), c.Flush()), nil)
			<-closed
		}))
		resp, err := s.base.RoundTrip(s.get(t))
		testutil.OK(t, err)
		testutil.OK(t, resp.Body.Close())
		<-gone
	})
}

func TestHandlersFurtherOutSeeThePatternAndTheServerDeletesUploads(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	files := func() int { entries, _ := os.ReadDir(tmp); return len(entries) }
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{name}", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.ParseMultipartForm(0), files(), " ") })
	s := protocol(1).serve(t, func(w http.ResponseWriter, r *http.Request) {
		retryhttp.Middleware(mux).ServeHTTP(w, r)
		fmt.Fprint(w, r.Pattern, " ", r.PostForm.Get("note"))
	})
	var form bytes.Buffer
	parts := multipart.NewWriter(&form)
	file, _ := parts.CreateFormFile("file", "file")
	_, _ = io.WriteString(file, digits)
	testutil.OK(t, errors.Join(parts.WriteField("note", "hello"), parts.Close()))
	req := request(t, http.MethodPost, s.URL+"/ada", &form)
	req.Header.Set("Content-Type", parts.FormDataContentType())

	s.expect(t, req, answer{200, "<nil> 1 POST /{name} hello"}, 1)

	testutil.Eventually(t, "the upload is deleted", func() bool { return files() == 0 })
}

func TestMiddlewareAllocatesAtMostThreeTimes(t *testing.T) {
	h, w, r := retryhttp.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})), httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil)
	if allocs := testing.AllocsPerRun(100, func() { h.ServeHTTP(w, r) }); allocs > 3 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestAdviceFromBelowDoesNotHoldTheSignalBack(t *testing.T) {
	bottom := protocol(1).serve(t, reply(503, "", "Retry-After", "0.001"))
	top := bottom
	for range 3 {
		target, err := url.Parse(top.URL)
		testutil.OK(t, err)
		gateway := httputil.NewSingleHostReverseProxy(target)
		gateway.Transport = top.transport
		top = protocol(1).serve(t, behindMiddleware(gateway.ServeHTTP))
	}
	top.expect(t, top.get(t), answer{Status: 503}, 1)
	testutil.Equal(t, "calls at the bottom", bottom.requests.Load(), 4)
}

func TestWhatDoesNotExhaustARequest(t *testing.T) {
	two := retry.Policy{Attempts: 2, Backoff: retry.Constant(0)}
	for name, before := range map[string]func(http.ResponseWriter, context.Context){
		"its own Retry-After-Ms": func(w http.ResponseWriter, ctx context.Context) {
			exhaust(ctx)
			w.Header().Set("Retry-After-Ms", "5")
		},
		"an outer loop that recovered": func(_ http.ResponseWriter, ctx context.Context) {
			fn := testutil.Fails(errCut, errCut)
			testutil.OK(t, retry.Run(ctx, two, func(ctx context.Context) error { return retry.Run(ctx, two, fn.Run) }))
		},
		"an Until that was not done": func(_ http.ResponseWriter, ctx context.Context) {
			_, _ = retry.Until(ctx, two, func(int) bool { return false }, testutil.Fails().Value)
		},
	} {
		w := httptest.NewRecorder()
		behindMiddleware(func(w http.ResponseWriter, r *http.Request) {
			before(w, r.Context())
			w.WriteHeader(503)
		})(w, httptest.NewRequest(http.MethodGet, "/", nil))
		testutil.Equal(t, "the signal after "+name, w.Header().Get(signal), "")
	}
}

func TestMiddlewareLeavesTheRequestToItsHandlers(t *testing.T) {
	form := make(chan string)
	mux := http.NewServeMux()
	mux.HandleFunc("/{id}", func(_ http.ResponseWriter, r *http.Request) { go func() { form <- r.FormValue("q") }() })
	req := httptest.NewRequest(http.MethodGet, "/7?q=late", nil)
	retryhttp.Middleware(mux).ServeHTTP(httptest.NewRecorder(), req)
	testutil.Equal(t, "the path's value, further out", req.PathValue("id"), "7")
	testutil.Equal(t, "the form, on a goroutine that outlives the handler", <-form, "late")
}

func TestMiddlewareLeavesItsCallersContextAlone(t *testing.T) {
	req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	isUnchanged := func() { testutil.Equal(t, "the context is the caller's", req.Context() == t.Context(), true) }
	behindMiddleware(func(http.ResponseWriter, *http.Request) { isUnchanged() })(httptest.NewRecorder(), req)
	isUnchanged()
}
