package retryhttp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// An outage is a host, in virtual time, that other calls keep finding down.
type outage struct {
	transport *retryhttp.Transport
	sent      counter      // by path
	status    atomic.Int64 // of every path that has no handler
	handlers  map[string]func(*http.Request) *http.Response
}

const downURL = "http://down.invalid"

func inOutage(t *testing.T, p retry.Policy, test func(*testing.T, *outage)) {
	synctest.Test(t, func(t *testing.T) {
		o := &outage{handlers: map[string]func(*http.Request) *http.Response{}}
		o.status.Store(503)
		o.transport = &retryhttp.Transport{Policy: p, Resume: true, Base: roundTripFunc(o.answer)}
		ctx, stop := context.WithCancel(t.Context())
		var others sync.WaitGroup
		others.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				others.Go(func() { _, _ = fetch(o.transport, request(t, http.MethodPost, fmt.Sprint(downURL, "/other/", i), nil)) })
				time.Sleep(20 * time.Millisecond)
			}
		})
		time.Sleep(10 * time.Second)
		test(t, o)
		stop()
		others.Wait()
	})
}

func (o *outage) answer(req *http.Request) (*http.Response, error) {
	o.sent.add(req.URL.Path)
	if strings.HasPrefix(req.URL.Path, "/other/") {
		return textResponse(503, "down"), nil
	}
	if handle := o.handlers[req.URL.Path]; handle != nil {
		return handle(req), nil
	}
	return textResponse(int(o.status.Load()), "down"), nil
}

func textResponse(status int, body string) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
}

func (o *outage) get(t *testing.T, path string) *http.Request {
	return request(t, http.MethodGet, downURL+path, nil)
}

type ownKey struct{}

func TestRetriesToAHostThatIsDownAreHeld(t *testing.T) {
	p := retry.Policy{OnRetry: func(ctx context.Context, _ retry.Event) {
		if ctx.Value(ownKey{}) != nil {
			t.Error("OnRetry was told of a retry that was not sent")
		}
	}}
	inOutage(t, p, func(t *testing.T, o *outage) {
		resp, err := o.transport.RoundTrip(o.get(t, "/").WithContext(context.WithValue(t.Context(), ownKey{}, true)))
		testutil.OK(t, err)
		defer resp.Body.Close()

		body, err := io.ReadAll(resp.Body)
		testutil.OK(t, err)
		testutil.Equal(t, "body", string(body), "down")
		testutil.Equal(t, "sends", o.sent.of("/"), 1)
		testutil.Equal(t, "reason", testutil.Holds[*retry.Error](t, retryhttp.CheckStatus(resp)).Reason, retry.ErrBudgetSpent)
	})
}

func TestWhatIsNotHeld(t *testing.T) {
	t.Run("a 429", func(t *testing.T) {
		inOutage(t, retry.Policy{}, func(t *testing.T, o *outage) {
			o.status.Store(429)
			_, _ = fetch(o.transport, o.get(t, "/"))
			testutil.Equal(t, "sends", o.sent.of("/"), 4)
		})
	})
	t.Run("another host, or another port", func(t *testing.T) {
		inOutage(t, retry.Policy{}, func(t *testing.T, o *outage) {
			for url, want := range map[string]int{"http://up.invalid/a": 4, "http://down.invalid:81/b": 4, "http://DOWN.invalid:80/c": 1} {
				req := request(t, http.MethodGet, url, nil)
				_, _ = fetch(o.transport, req)
				testutil.Equal(t, "sends to "+url, o.sent.of(req.URL.Path), want)
			}
		})
	})
	t.Run("a policy with a Budget", func(t *testing.T) {
		inOutage(t, retry.Policy{Budget: &retry.Budget{Burst: 1e6}}, func(t *testing.T, o *outage) {
			_, _ = fetch(o.transport, o.get(t, "/"))
			testutil.Equal(t, "sends", o.sent.of("/"), 4)
		})
	})
}

func TestACancelEndsAHeldCallAtOnce(t *testing.T) {
	inOutage(t, retry.Policy{Backoff: retry.Constant(time.Hour)}, func(t *testing.T, o *outage) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		start := time.Now()
		_, err := fetch(o.transport, o.get(t, "/").WithContext(ctx))
		testutil.Matches(t, err, context.Canceled)
		testutil.Equal(t, "status", testutil.Holds[*retryhttp.StatusError](t, err).StatusCode, 503)
		testutil.Equal(t, "time", time.Since(start), time.Second)
	})
}

func TestAnUnlimitedCallIsNeverStarved(t *testing.T) {
	const backoff = 100 * time.Millisecond
	p := retry.Policy{Attempts: retry.Unlimited, Backoff: retry.Constant(backoff)}
	synctest.Test(t, func(t *testing.T) {
		o := new(outage)
		o.status.Store(503)
		o.transport = &retryhttp.Transport{Policy: p, Base: roundTripFunc(o.answer)}
		var calls sync.WaitGroup
		for range 200 {
			calls.Go(func() { _, _ = fetch(o.transport, o.get(t, "/")) })
			time.Sleep(50 * time.Millisecond)
		}
		o.status.Store(200)
		back := time.Now()
		testutil.AtMost(t, "sends of 200 calls in 10 s", o.sent.of("/"), 300)
		calls.Wait()
		if took := time.Since(back); took > 2*time.Second+backoff {
			t.Errorf("the last call ended %v after the host's return", took)
		}
	})
	t.Run("while other calls keep failing", func(t *testing.T) {
		inOutage(t, p, func(t *testing.T, o *outage) {
			time.AfterFunc(time.Second, func() { o.status.Store(200) })
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second+backoff)
			defer cancel()
			got, err := fetch(o.transport, o.get(t, "/").WithContext(ctx))
			testutil.OK(t, err)
			testutil.Equal(t, "status", got.Status, 200)
		})
	})
}

func TestAHostThatIsDownGetsNoHedgedCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent counter
		transport := &retryhttp.Transport{Hedge: &retry.Hedge{After: time.Millisecond}, Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			sent.add(req.URL.RawQuery)
			time.Sleep(10 * time.Millisecond)
			return textResponse(503, "down"), nil
		})}
		var calls sync.WaitGroup
		for i := range 200 {
			calls.Go(func() {
				_, _ = fetch(transport, request(t, http.MethodGet, fmt.Sprint(downURL, "/?", i/100), nil))
			})
			time.Sleep(20 * time.Millisecond)
			if i == 199 {
				testutil.Equal(t, "sends of the last 100 calls", sent.of("1"), 100)
			}
		}
		calls.Wait()
	})
}

func TestAResumedDownloadIsHeldToo(t *testing.T) {
	inOutage(t, retry.Policy{}, func(t *testing.T, o *outage) {
		o.handlers["/file"] = func(req *http.Request) *http.Response {
			if req.Header.Get("Range") != "" {
				return textResponse(503, "down")
			}
			body := io.MultiReader(strings.NewReader("0123"), readerFunc(func(p []byte) (int, error) {
				time.Sleep(time.Second)
				return iotest.ErrReader(errCut).Read(p)
			}))
			return &http.Response{StatusCode: 200, Header: http.Header{"Etag": {`"a"`}}, ContentLength: 10, Body: io.NopCloser(body)}
		}
		got, err := fetch(o.transport, o.get(t, "/file"))
		testutil.Equal(t, "body", got.Body, "0123")
		testutil.Matches(t, err, retry.ErrBudgetSpent)
		testutil.Equal(t, "sends: the first, and one for the rest", o.sent.of("/file"), 2)
	})
}

func TestHeldCallsKeepNoConnectionAndRaceNowhere(t *testing.T) {
	s := protocol(1).serve(t, busy)
	s.base.MaxConnsPerHost = 1
	s.transport.Policy = retry.Policy{Backoff: retry.Constant(time.Hour)}
	ctx, cancel := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	for range 100 {
		calls.Go(func() { _, _ = fetch(s.transport, s.get(t).WithContext(ctx)) })
	}
	testutil.Eventually(t, "all have had the one connection", func() bool { return s.requests.Load() >= 100 })
	cancel()
	calls.Wait()
}

func TestFailingHostsTakeBoundedMemory(t *testing.T) {
	transport := &retryhttp.Transport{Policy: retry.Policy{Attempts: 1}, Base: roundTripFunc(func(*http.Request) (*http.Response, error) {
		return nil, context.DeadlineExceeded
	})}
	req := request(t, http.MethodGet, fakeURL, nil)
	before := testutil.LiveHeap()
	for i := range testutil.Size(10_000, 100_000) {
		req.URL.Host = fmt.Sprint(i, ".invalid")
		_, err := fetch(transport, req)
		testutil.Matches(t, err, context.DeadlineExceeded)
	}
	if grown := testutil.LiveHeap() - before; grown > 1<<20 {
		t.Errorf("the heap has grown by %d bytes", grown)
	}
	transport.CloseIdleConnections() // which keeps it alive until here
}

func TestAHeldCallWithNoBackoffLastsAndKeepsItsLimits(t *testing.T) {
	for want, p := range map[time.Duration]retry.Policy{
		30 * time.Millisecond:  {Backoff: retry.Constant(0)},
		500 * time.Millisecond: {Attempts: 1000, MaxElapsed: time.Second / 2},
	} {
		inOutage(t, p, func(t *testing.T, o *outage) {
			start := time.Now()
			_, _ = fetch(o.transport, o.get(t, "/"))
			testutil.Equal(t, "time", time.Since(start), want)
			testutil.Equal(t, "sends", o.sent.of("/"), 1)
		})
	}
}

func TestAHeldCallSaysWhichLimitEndedIt(t *testing.T) {
	inOutage(t, retry.Policy{Attempts: 1000, MaxElapsed: time.Second}, func(t *testing.T, o *outage) {
		err := sending(&http.Client{Transport: o.transport}, func() *http.Request { return o.get(t, "/") })(t.Context())
		testutil.Equal(t, "reason", testutil.Holds[*retry.Error](t, err).Reason, retry.ErrMaxElapsed)
		testutil.Says(t, err, "the host is down")
	})
}

func TestAHeldCallSendsTheSignalOn(t *testing.T) {
	inOutage(t, retry.Policy{Attempts: 1000, MaxElapsed: time.Second}, func(t *testing.T, o *outage) {
		w := httptest.NewRecorder()
		behindMiddleware(func(w http.ResponseWriter, r *http.Request) {
			_, _ = fetch(o.transport, o.get(t, "/").WithContext(r.Context()))
			w.WriteHeader(503)
		})(w, o.get(t, "/"))
		testutil.Equal(t, "the signal", w.Header().Get(signal), "true")
	})
}

func TestAFailureTooLargeToSetAsideComesBackAtOnceAndWhole(t *testing.T) {
	inOutage(t, retry.Policy{}, func(t *testing.T, o *outage) {
		o.handlers["/"] = func(*http.Request) *http.Response { return textResponse(503, megabyte) }
		start := time.Now()
		got, err := fetch(o.transport, o.get(t, "/"))
		testutil.OK(t, err)
		testutil.Whole(t, got.Body, megabyte)
		testutil.Equal(t, "time", time.Since(start), 0)
	})
}

func TestWhatMakesAHostDown(t *testing.T) {
	for name, tc := range map[string]struct {
		method  string
		answers []int // to each call's attempts in turn
		down    bool
	}{
		"503s":                   {http.MethodGet, []int{503}, true},
		"a POST's 503s":          {http.MethodPost, []int{503}, true},
		"404s":                   {http.MethodGet, []int{404}, false},
		"retries that succeeded": {http.MethodGet, []int{503, 200}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			var sent counter
			transport := &retryhttp.Transport{Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
				if n := sent.add(req.URL.Path); req.URL.Path != "/last" {
					return textResponse(tc.answers[min(n, len(tc.answers))-1], ""), nil
				}
				return textResponse(503, ""), nil
			})}
			transport.Policy.Backoff = retry.Constant(0)
			for i := range 20 {
				_, _ = fetch(transport, request(t, tc.method, fmt.Sprint(downURL, "/", i), nil))
				time.Sleep(time.Second)
			}
			_, _ = fetch(transport, request(t, http.MethodGet, downURL+"/last", nil))
			testutil.Equal(t, "sends after "+name, sent.of("/last"), map[bool]int{true: 1, false: 4}[tc.down])
		})
	}
}

func TestWhatSaysNothingOfAHost(t *testing.T) {
	for name, tc := range map[string]struct {
		method string
		answer func(cancel func()) (*http.Response, error)
	}{
		"a cancel": {http.MethodGet, func(cancel func()) (*http.Response, error) {
			cancel()
			return nil, context.Canceled
		}},
		"an unknown outcome": {http.MethodPost, func(func()) (*http.Response, error) { return nil, errCut }},
		"a 503 that neither side wants retried": {http.MethodGet, func(func()) (*http.Response, error) {
			return &http.Response{StatusCode: 503, Header: http.Header{"X-Should-Retry": {"false"}}}, nil
		}},
	} {
		for failuresBefore, wantSends := range map[int]int{0: 4, 10: 1} {
			synctest.Test(t, func(t *testing.T) {
				var sent counter
				var cancel func()
				transport := &retryhttp.Transport{Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
					sent.add(req.URL.Path)
					if req.URL.Path == "/case" {
						return tc.answer(cancel)
					}
					return textResponse(502, ""), nil
				})}
				transport.Policy = retry.Policy{If: retryhttp.Status(502), Backoff: retry.Constant(0)}
				call := func(method, path string, times int) {
					for range times {
						ctx, stop := context.WithCancel(t.Context())
						cancel = stop
						_, _ = fetch(transport, request(t, method, downURL+path, nil).WithContext(ctx))
						stop()
						time.Sleep(time.Second)
					}
				}
				for i := range failuresBefore {
					call(http.MethodGet, fmt.Sprint("/before/", i), 1)
				}
				call(tc.method, "/case", 10)
				call(http.MethodGet, "/last", 1)
				testutil.Equal(t, fmt.Sprintf("sends after %d failures and %s", failuresBefore, name), sent.of("/last"), wantSends)
			})
		}
	}
}

func TestTheSignalOnAnAnswerIsIgnored(t *testing.T) {
	s := protocol(1).serve(t, reply(404, "", signal, "true"), ok)
	s.transport.Policy.If = retryhttp.Status(404)
	s.expect(t, s.get(t), isOK, 2)
}

func TestTheSignalOfOneBadReplicaDoesNotEndACall(t *testing.T) {
	badReplica := reply(503, "", signal, "true")
	s := protocol(1).serve(t, badReplica, reply(404, ""), badReplica, ok)
	s.expect(t, s.get(t), answer{Status: 503}, 1)
	s.expect(t, s.get(t), answer{Status: 404}, 2)
	s.expect(t, s.get(t), isOK, 4)
}

func TestOneBrokenPathDoesNotHoldItsNeighbours(t *testing.T) {
	for _, shared := range []*retry.Host{nil, {}} {
		synctest.Test(t, func(t *testing.T) {
			o := &outage{handlers: map[string]func(*http.Request) *http.Response{}}
			o.status.Store(503)
			o.transport = &retryhttp.Transport{Base: roundTripFunc(o.answer), Policy: retry.Policy{Host: shared}}
			first := once()
			o.handlers["/good"] = func(*http.Request) *http.Response {
				return textResponse(map[bool]int{true: 503, false: 200}[first()], "")
			}
			o.transport.Policy.Backoff = retry.Constant(0)
			for range 20 {
				_, _ = fetch(o.transport, o.get(t, "/broken"))
				time.Sleep(time.Second)
			}
			testutil.Equal(t, "sends on the broken path", o.sent.of("/broken"), 4*4+16)
			got, _ := fetch(o.transport, o.get(t, "/good"))
			testutil.Equal(t, "status", got.Status, 200)
		})
	}
}

func TestAPolicysHostTakesThePlaceOfTheTransportsMemory(t *testing.T) {
	for want, host := range map[int]*retry.Host{1: {}, 4: {Throttled: retry.All()}} {
		inOutage(t, retry.Policy{Host: host}, func(t *testing.T, o *outage) {
			testutil.Equal(t, "down", host.Down(), want == 1)
			_, _ = fetch(o.transport, request(t, http.MethodGet, "http://alias.invalid/", nil))
			testutil.Equal(t, "sends", o.sent.of("/"), want)
		})
	}
}

func TestEachWaitOfAHeldCallIsWhatTheServerAskedFor(t *testing.T) {
	inOutage(t, retry.Policy{}, func(t *testing.T, o *outage) {
		o.handlers["/"] = func(*http.Request) *http.Response {
			return &http.Response{StatusCode: 503, Header: http.Header{"Retry-After": {"5"}}}
		}
		start := time.Now()
		_, _ = fetch(o.transport, o.get(t, "/"))
		testutil.AtLeast(t, "time", time.Since(start), 15*time.Second)
	})
}
