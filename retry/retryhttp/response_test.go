package retryhttp_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// fakeURL is for a Base that opens no socket.
const fakeURL = "http://fake.invalid"

func TestHoweverRetryingEndsTheResponseIsWhole(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		now, later := retry.Constant(0), retry.Constant(time.Hour)
		for name, tc := range map[string]struct {
			policy     retry.Policy
			retryAfter string
			ending     error
		}{
			"refused":       {retry.Policy{If: retry.Any()}, "", nil},
			"attempts":      {retry.Policy{Backoff: now}, "", retry.ErrMaxAttempts},
			"MaxRetryAfter": {retry.Policy{}, "61", retry.ErrMaxRetryAfter},
			"MaxElapsed":    {retry.Policy{MaxElapsed: time.Second}, "30", retry.ErrMaxElapsed},
			"deadline":      {retry.Policy{Backoff: later}, "", retry.ErrDeadlineTooNear},
			"budget":        {retry.Policy{Backoff: now, Budget: &retry.Budget{Burst: 1, PerSecond: -1}}, "", retry.ErrBudgetSpent},
		} {
			for _, attemptTimeout := range []time.Duration{0, time.Minute} {
				t.Run(name, func(t *testing.T) {
					s := p.serve(t, reply(503, megabyte, "Retry-After", tc.retryAfter))
					s.transport.Policy = tc.policy
					s.transport.Policy.AttemptTimeout = attemptTimeout
					rec := testutil.Record(&s.transport.Policy)
					ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
					defer cancel()

					got, err := fetch(s.transport, s.get(t).WithContext(ctx))

					testutil.OK(t, err)
					testutil.Equal(t, "status", got.Status, 503)
					testutil.Whole(t, got.Body, megabyte)
					testutil.Judges(t, "Status(503)", retryhttp.Status(503), rec.Done[0].Err, true)
					if tc.ending != nil {
						testutil.Matches(t, rec.Done[0].Err, tc.ending)
					}
				})
			}
		}
	})
}

// outlastTimeout returns when an attempt that began after all earlier ones has timed out.
func outlastTimeout(t *testing.T) {
	err := retry.Run(t.Context(), retry.Policy{Attempts: 1, AttemptTimeout: timeout}, func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	})
	testutil.Matches(t, err, retry.ErrAttemptTimeout)
}

func TestALargeBodyOutlivesAttemptTimeout(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		timedOut := make(chan struct{})
		s := p.serve(t, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, megabyte)
			<-timedOut
			_, _ = io.WriteString(w, megabyte)
		})
		s.impatient()
		resp, err := s.transport.RoundTrip(s.get(t))
		testutil.OK(t, err)
		defer resp.Body.Close()
		outlastTimeout(t)
		close(timedOut)
		body, err := io.ReadAll(resp.Body)
		testutil.OK(t, err)
		testutil.Whole(t, string(body), megabyte+megabyte)
	})
}

func TestTheBodyStillEndsWithTheCallersContext(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		s := p.serve(t, stalled(200))
		s.transport.Policy.AttemptTimeout = time.Minute
		ctx, cancel := context.WithCancel(t.Context())
		resp, err := s.transport.RoundTrip(s.get(t).WithContext(ctx))
		testutil.OK(t, err)
		defer resp.Body.Close()
		cancel()
		_, err = io.ReadAll(resp.Body)
		testutil.Matches(t, err, context.Canceled)
	})
}

// echoAtEOF upgrades, and sends back all it got once the client has half closed.
func echoAtEOF(w http.ResponseWriter, _ *http.Request) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	got, _ := io.ReadAll(buffered)
	_, _ = conn.Write(got)
}

// reverseProxy returns the URL of a proxy that reaches s through its Transport.
func (s *server) reverseProxy(t *testing.T) string {
	target, err := url.Parse(s.URL)
	testutil.OK(t, err)
	front := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: s.transport,
	})
	t.Cleanup(front.Close)
	return front.URL
}

func TestAnUpgradeOutlivesAttemptTimeout(t *testing.T) {
	for _, route := range []string{"direct", "through ReverseProxy"} {
		t.Run(route, func(t *testing.T) {
			s := protocol(1).serve(t, busy, echoAtEOF)
			s.impatient()
			rt, req := http.RoundTripper(s.transport), s.get(t)
			if route != "direct" {
				rt, req = s.base, request(t, http.MethodGet, s.reverseProxy(t), nil)
			}
			req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
			resp, err := rt.RoundTrip(req)
			testutil.OK(t, err)
			defer resp.Body.Close()

			outlastTimeout(t)
			_, err = io.WriteString(resp.Body.(io.Writer), "ping")
			testutil.OK(t, err)
			testutil.OK(t, resp.Body.(interface{ CloseWrite() error }).CloseWrite())
			got, err := io.ReadAll(resp.Body)
			testutil.OK(t, err)
			testutil.Equal(t, "echo", string(got), "ping")
		})
	}
}

func TestUnderReverseProxyOnlyABodilessRequestIsRetried(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		s := p.serve(t, cut, busy, ok, busy, ok)
		front := s.reverseProxy(t)
		s.transport = &retryhttp.Transport{Base: s.base, Policy: retry.Policy{Attempts: 1}} // for the hop to the proxy

		s.expect(t, request(t, http.MethodGet, front, nil), isOK, 3)
		s.expect(t, request(t, http.MethodPut, front, strings.NewReader("x")), answer{503, "busy"}, 4)
	})
}

func TestDiscardedResponsesAreClosedAndTheirConnectionReused(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		for _, attemptTimeout := range []time.Duration{0, time.Minute} {
			s := p.serve(t, reply(503, megabyte[:64<<10]))
			var bodies []*spiedBody
			var readToEnd atomic.Int64
			s.transport.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
				if len(bodies) > 0 {
					testutil.Eventually(t, "the last response is closed", bodies[len(bodies)-1].closed.Load)
				}
				resp, err := s.base.RoundTrip(req)
				testutil.OK(t, err)
				body := resp.Body
				atEnd := readerFunc(func([]byte) (int, error) { readToEnd.Add(1); return 0, io.EOF })
				bodies = append(bodies, &spiedBody{Reader: io.MultiReader(body, atEnd), onClose: func() { _ = body.Close() }})
				resp.Body = bodies[len(bodies)-1]
				return resp, nil
			})
			s.transport.Policy.Attempts, s.transport.Policy.AttemptTimeout = 100, attemptTimeout

			s.expect(t, s.get(t), answer{503, megabyte[:64<<10]}, 100)
			// On a busy machine a drain can run out of time, which costs its connection.
			if conns, cutShort := s.conns.Load(), 100-readToEnd.Load(); conns > 2+cutShort || cutShort > 90 {
				t.Errorf("%d connections, and %d drains cut short", conns, cutShort)
			}
		}
	})
}

// stalled sends headers, and then nothing.
func stalled(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(status)
		_ = http.NewResponseController(w).Flush()
		hang(w, r)
	}
}

func endless(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusServiceUnavailable)
	_, _ = io.Copy(w, zeros{})
}

func TestAStalledOrEndlessErrorBodyIsLetGo(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		s := p.serve(t, stalled(503), endless, ok)
		s.expect(t, s.get(t), isOK, 3)
	})
}

// fake answers 503 with body, and then 200.
func fake(body io.ReadCloser, header http.Header) *retryhttp.Transport {
	first := once()
	return &retryhttp.Transport{
		Policy: retry.Policy{Backoff: retry.Constant(0)},
		Base: roundTripFunc(func(*http.Request) (*http.Response, error) {
			if first() {
				return &http.Response{StatusCode: 503, Header: header, Body: body}, nil
			}
			return &http.Response{StatusCode: 200, Body: http.NoBody}, nil
		}),
	}
}

func TestTheBoundsOfADrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stall, _ := io.Pipe()
		start := time.Now()
		_, err := fetch(fake(stall, nil), request(t, http.MethodGet, fakeURL, nil))
		testutil.OK(t, err)
		testutil.Equal(t, "time taken", time.Since(start), 100*time.Millisecond)

		long := strings.NewReader(megabyte)
		_, err = fetch(fake(io.NopCloser(long), nil), request(t, http.MethodGet, fakeURL, nil))
		testutil.OK(t, err)
		testutil.Equal(t, "KiB read", (len(megabyte)-long.Len())>>10, 256)
	})
}

func TestARetryThatCannotStartGivesAnErrorAndNoResponse(t *testing.T) {
	for _, reason := range []error{context.Canceled, retry.ErrMaxElapsed} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			body := &spiedBody{Reader: strings.NewReader("busy")}
			transport := fake(body, nil)
			transport.Policy.MaxElapsed = time.Second
			transport.Policy.OnRetry = func(context.Context, retry.Event) {
				if time.Sleep(time.Minute); reason == context.Canceled {
					cancel()
				}
			}

			resp, err := transport.RoundTrip(request(t, http.MethodGet, fakeURL, nil).WithContext(ctx))

			testutil.Matches(t, err, reason)
			if resp != nil {
				t.Errorf("got a response of %d", resp.StatusCode)
			}
			body.expectClosed(t, "the discarded body")
			testutil.Judges(t, "Status(503)", retryhttp.Status(503), err, true)
		})
	}
}

func TestAResponseThatComesAfterAttemptTimeoutIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := &spiedBody{Reader: strings.NewReader("late")}
		_, err := fetch(&retryhttp.Transport{
			Policy: retry.Policy{Attempts: 1, AttemptTimeout: time.Second},
			Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
				<-req.Context().Done()
				return &http.Response{StatusCode: 200, Body: body}, nil
			}),
		}, request(t, http.MethodGet, fakeURL, nil))
		testutil.Matches(t, err, retry.ErrAttemptTimeout, context.DeadlineExceeded)
		body.expectClosed(t, "the late body")
	})
}

func TestClosingTheBodyReleasesItsContext(t *testing.T) {
	var ctx context.Context
	resp, err := (&retryhttp.Transport{
		Policy: retry.Policy{AttemptTimeout: time.Minute},
		Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			ctx = req.Context()
			return &http.Response{StatusCode: 200, Body: io.NopCloser(zeros{})}, nil
		}),
	}).RoundTrip(request(t, http.MethodGet, fakeURL, nil))
	testutil.OK(t, err)
	testutil.OK(t, ctx.Err())
	testutil.OK(t, resp.Body.Close())
	testutil.Matches(t, ctx.Err(), context.Canceled)
}

func TestEveryOtherWayOutReleasesTheContextToo(t *testing.T) {
	var contexts []context.Context
	answers := []*http.Response{nil, {StatusCode: 503, Body: io.NopCloser(strings.NewReader("busy"))}, {StatusCode: 204}}
	_, err := (&retryhttp.Transport{
		Policy: retry.Policy{AttemptTimeout: time.Minute, Backoff: retry.Constant(0), If: retry.All()},
		Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			contexts = append(contexts, req.Context())
			return answers[len(contexts)-1], nil
		}),
	}).RoundTrip(request(t, http.MethodGet, fakeURL, nil))
	testutil.OK(t, err)
	for _, ctx := range contexts {
		testutil.Matches(t, ctx.Err(), context.Canceled)
	}
}

func TestAttemptTimeoutCostsOneAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, start := once(), time.Now()
		transport := &retryhttp.Transport{
			Policy: retry.Policy{AttemptTimeout: time.Second, Backoff: retry.Constant(0)},
			Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
				if first() {
					<-req.Context().Done()
					return nil, context.Canceled // as from a context derived from the request's
				}
				return &http.Response{StatusCode: 200}, nil
			}),
		}
		rec := testutil.Record(&transport.Policy)
		_, err := fetch(transport, request(t, http.MethodGet, fakeURL, nil))
		testutil.OK(t, err)
		testutil.Equal(t, "attempts and time", []int{rec.Done[0].Attempt, int(time.Since(start))}, []int{2, int(time.Second)})
		testutil.Matches(t, rec.Retries[0].Err, retry.ErrAttemptTimeout, context.DeadlineExceeded)
	})
}

func TestACloseThatBlocksDoesNotHoldTheCall(t *testing.T) {
	const ms = time.Millisecond
	for name, tc := range map[string]struct{ deadline, cancelAt, want time.Duration }{
		"time enough":  {time.Second, time.Hour, 100 * ms},
		"the deadline": {50 * ms, time.Hour, 50 * ms},
		"a cancel":     {time.Second, 20 * ms, 30 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), tc.deadline)
			defer cancel()
			defer time.AfterFunc(tc.cancelAt, cancel).Stop()
			body := &spiedBody{Reader: strings.NewReader("busy"), onClose: func() { time.Sleep(4 * time.Second) }}
			start := time.Now()
			_, _ = fetch(fake(body, nil), request(t, http.MethodGet, fakeURL, nil).WithContext(ctx))
			testutil.Equal(t, name, time.Since(start), tc.want)
			time.Sleep(4 * time.Second)
		})
	}
}

func TestACloseThatBlocksDoesNotKeepItsAttemptsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var first context.Context
		base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
			if first != nil {
				testutil.Matches(t, first.Err(), context.Canceled)
				return &http.Response{StatusCode: 200, Body: http.NoBody}, nil
			}
			first = req.Context()
			return &http.Response{StatusCode: 503, Body: &spiedBody{Reader: strings.NewReader("busy"), onClose: func() { time.Sleep(time.Minute) }}}, nil
		})
		_, err := fetch(&retryhttp.Transport{Base: base, Policy: retry.Policy{AttemptTimeout: time.Hour}}, request(t, http.MethodGet, fakeURL, nil))
		testutil.OK(t, err)
		time.Sleep(time.Minute)
	})
}

func TestAPanicLeavesNoResponseOpen(t *testing.T) {
	hook := func(context.Context, retry.Event) { panic("boom") }
	for name, p := range map[string]retry.Policy{
		"If":      {If: func(error) bool { panic("boom") }},
		"Backoff": {Backoff: retry.BackoffFunc(func(int, error) time.Duration { panic("boom") })},
		"OnRetry": {OnRetry: hook},
		"OnDone":  {Attempts: 1, OnDone: hook},
	} {
		synctest.Test(t, func(t *testing.T) {
			body := &spiedBody{Reader: strings.NewReader("busy")}
			transport := fake(body, nil)
			transport.Policy = p
			defer func() {
				testutil.Equal(t, "panic", recover(), "boom")
				body.expectClosed(t, "the body, after a panic in "+name+",")
			}()
			_, _ = fetch(transport, request(t, http.MethodGet, fakeURL, nil))
		})
	}
}
