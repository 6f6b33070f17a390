package retryhttp_test

import (
	"errors"
	"io"
	"math"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func keyed(req *http.Request) *http.Request {
	req.Header.Set("Idempotency-Key", "1")
	return req
}

func TestABodyThatBreaksWithinBufferIsAFailedAttempt(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		for _, fault := range []http.HandlerFunc{cut, reset, abort} {
			s := p.serve(t, func(w http.ResponseWriter, r *http.Request) {
				reply(201, "half")(w, r)
				_ = http.NewResponseController(w).Flush()
				fault(w, r)
			}, ok)
			s.transport.Buffer = 1 << 10
			s.expect(t, keyed(s.post(t)), isOK, 2)
		}
	})
}

func TestWhichBodiesAreBuffered(t *testing.T) {
	for name, tc := range map[string]struct {
		method   string
		header   http.Header
		body     io.Reader
		head     string // of a response whose body breaks after 4 bytes
		buffer   int64
		buffered bool
	}{
		"a GET":                {"GET", nil, nil, "200", 5, true},
		"the largest Buffer":   {"GET", nil, nil, "200", math.MaxInt64, true},
		"a length of Buffer":   {"GET", nil, nil, "200|Content-Length: 10", 10, true},
		"a keyed POST":         {"POST", http.Header{"idempotency-key": {"1"}}, strings.NewReader("x"), "201", 5, true},
		"a keyed DELETE":       {"DELETE", http.Header{"Idempotency-Key": {"1"}}, nil, "200", 5, true},
		"no Buffer":            {"GET", nil, nil, "200", 0, false},
		"a break past Buffer":  {"GET", nil, nil, "200", 4, false},
		"a greater length":     {"GET", nil, nil, "200|Content-Length: 10", 9, false},
		"events":               {"GET", nil, nil, "200|Content-Type: Text/Event-Stream ; charset=utf-8", 5, false},
		"told not to retry":    {"GET", nil, nil, "200|X-Should-Retry: false", 5, false},
		"a 404":                {"GET", nil, nil, "404", 5, false},
		"a 300":                {"GET", nil, nil, "300", 5, false},
		"a POST":               {"POST", nil, nil, "200", 5, false},
		"a PUT":                {"PUT", nil, nil, "200", 5, false},
		"a DELETE":             {"DELETE", nil, nil, "200", 5, false},
		"a key that is unsent": {"PUT", http.Header{"Idempotency-Key": nil}, nil, "200", 5, false},
		"no GetBody":           {"POST", http.Header{"Idempotency-Key": {"1"}}, io.LimitReader(zeros{}, 1), "200", 5, false},
	} {
		t.Run(name, func(t *testing.T) {
			transport, _ := canning(t, canned{tc.head, "0123", errCut}, canned{"200", digits, nil})
			transport.Buffer = tc.buffer
			req := request(t, tc.method, fakeURL, tc.body)
			req.Header = tc.header
			got, err := fetch(transport, req)
			if tc.buffered {
				testutil.OK(t, err)
				testutil.Equal(t, "body", got.Body, digits)
			} else {
				testutil.Matches(t, err, errCut)
				testutil.Equal(t, "body", got.Body, "0123")
			}
		})
	}
}

func TestResumeWorksOnWhatWasNotBufferedWhole(t *testing.T) {
	transport, requests := canning(t, canned{chunked, "0123", errCut}, canned{restOfA, "456789", nil})
	transport.Buffer = 2
	resp, err := transport.RoundTrip(request(t, http.MethodGet, fakeURL, nil))
	testutil.OK(t, err)
	testutil.OK(t, iotest.TestReader(resp.Body, []byte(digits)))
	testutil.Equal(t, "Range", (*requests)[1].Header.Get("Range"), "bytes=4-")
}

func TestAttemptTimeoutAndARaceRunUntilTheBytesAreIn(t *testing.T) {
	for want, change := range map[time.Duration]func(*retryhttp.Transport){
		time.Minute: func(tr *retryhttp.Transport) { tr.Policy.AttemptTimeout = time.Minute },
		time.Second: func(tr *retryhttp.Transport) { tr.Hedge = &retry.Hedge{After: time.Second} },
	} {
		synctest.Test(t, func(t *testing.T) {
			first, start := once(), time.Now()
			stall := &spiedBody{}
			transport := &retryhttp.Transport{Buffer: 10, Policy: retry.Policy{Backoff: retry.Constant(0)}, Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
				if !first() {
					return &http.Response{StatusCode: 200, Body: io.NopCloser(strings.NewReader("ok"))}, nil
				}
				stall.Reader = readerFunc(func([]byte) (int, error) { <-req.Context().Done(); return 0, req.Context().Err() })
				return &http.Response{StatusCode: 200, Body: stall}, nil
			})}
			change(transport)
			got, err := fetch(transport, request(t, http.MethodGet, fakeURL, nil))
			testutil.OK(t, err)
			testutil.Equal(t, "answer", got, isOK)
			testutil.Equal(t, "time taken", time.Since(start), want)
			stall.expectClosed(t, "the stalled body")
		})
	}
}

func TestBuffersMemoryFollowsTheBytesThatArrive(t *testing.T) {
	transport, _ := canning(t, canned{"200|Content-Length: 1000000000", "0123", errCut})
	transport.Buffer = 1 << 30
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := fetch(transport, request(t, http.MethodGet, fakeURL, nil))
	runtime.ReadMemStats(&after)
	testutil.Matches(t, err, retry.ErrMaxAttempts, errCut)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 10<<20 {
		t.Errorf("%d bytes were allocated", allocated)
	}
}

func TestANegativeBufferIsInvalid(t *testing.T) {
	body := &spiedBody{Reader: zeros{}}
	_, err := (&retryhttp.Transport{Buffer: -1, Base: roundTripFunc(nil)}).RoundTrip(request(t, http.MethodPut, fakeURL, body))
	if !errors.Is(err, retry.ErrInvalidPolicy) || !strings.Contains(err.Error(), "Buffer is -1") || !body.closed.Load() {
		t.Errorf("got %v; the body is closed: %t", err, body.closed.Load())
	}
}
