package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// sending returns a function for a loop, which sends a request and reads its reply.
func sending(client *http.Client, newRequest func() *http.Request) func(context.Context) error {
	return func(ctx context.Context) error {
		resp, err := client.Do(newRequest().WithContext(ctx))
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if err := retryhttp.CheckStatus(resp); err != nil {
			return err
		}
		_, err = io.ReadAll(resp.Body)
		return err
	}
}

func cutInBody(w http.ResponseWriter, r *http.Request) {
	reply(200, "half", "Content-Length", "8")(w, r)
	_ = http.NewResponseController(w).Flush()
	cut(w, r)
}

// seeOther applies a POST, and sends it on to a GET that then fails.
func seeOther(then http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			reply(303, "", "Location", "/receipt")(w, r)
			return
		}
		then(w, r)
	}
}

// counting counts the requests that are not to /receipt.
func counting(sent *counter, h http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		sent.add(r.URL.Path)
		h(w, r)
	}
}

func (c *counter) of(key string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.n[key]
}

var threeAtOnce = retry.Policy{Attempts: 3, Backoff: retry.Constant(0)}

func TestALoopAroundATransportDoesNotRepeatAWrite(t *testing.T) {
	everything := threeAtOnce
	everything.If = retry.All()
	overBoth(t, func(t *testing.T, p protocol) {
		for name, tc := range map[string]struct {
			handler http.HandlerFunc
			timeout time.Duration
		}{
			"a 504":                      {handler: reply(504, "")},
			"a 408":                      {handler: reply(408, "")},
			"a cut body":                 {handler: cutInBody},
			"a 404 after a 303":          {handler: seeOther(reply(404, ""))},
			"a cut after a 303":          {handler: seeOther(cut)},
			"Client.Timeout":             {hang, 5 * timeout},
			"Client.Timeout in the body": {stalled(200), 5 * timeout},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				var sent counter
				s := p.serve(t, counting(&sent, tc.handler))
				post := sending(&http.Client{Transport: s.transport, Timeout: tc.timeout}, func() *http.Request { return s.post(t) })

				err := retry.Run(t.Context(), everything, post)

				testutil.Matches(t, err, retry.ErrOutcomeUnknown)
				testutil.Says(t, err, "Idempotency-Key")
				testutil.Equal(t, "POSTs", sent.of("/"), 1)
			})
		}
	})
}

func TestWhichLoopsRepeatAPlainClientsRequest(t *testing.T) {
	run := func(fn func(context.Context) error) error { return retry.Run(t.Context(), threeAtOnce, fn) }
	loops := map[string]struct {
		call    func(func(context.Context) error) error
		repeats bool
	}{
		"Run": {run, false},
		"Batch": {func(fn func(context.Context) error) error {
			_, err := retry.Batch(t.Context(), threeAtOnce, []int{1}, func(ctx context.Context, _ []int) ([]retry.Result[int], error) { return nil, fn(ctx) })
			return err
		}, false},
		"a chosen If": {func(fn func(context.Context) error) error {
			p := threeAtOnce
			p.If = retryhttp.Transient
			return retry.Run(t.Context(), p, fn)
		}, false},
		"an If that refuses little": {func(fn func(context.Context) error) error {
			p := threeAtOnce
			p.If = retry.Not(retry.Is(fs.ErrNotExist))
			return retry.Run(t.Context(), p, fn)
		}, false},
		"Policy.Idempotent": {func(fn func(context.Context) error) error {
			p := threeAtOnce
			p.Idempotent = true
			return retry.Run(t.Context(), p, fn)
		}, true},
		"Do's vote": {func(fn func(context.Context) error) error {
			_, err := retry.Do(t.Context(), threeAtOnce, func(ctx context.Context, _ int) (int, bool, error) { return 0, true, fn(ctx) })
			return err
		}, true},
		"Idempotent": {func(fn func(context.Context) error) error {
			return run(func(ctx context.Context) error { return retry.Idempotent(fn(ctx)) })
		}, true},
		"Until": {func(fn func(context.Context) error) error {
			_, err := retry.Until(t.Context(), threeAtOnce, func(int) bool { return true }, func(ctx context.Context) (int, error) { return 0, fn(ctx) })
			return err
		}, true},
	}
	for name, loop := range loops {
		for _, fault := range []http.HandlerFunc{cut, reply(504, "")} {
			for _, method := range []string{http.MethodPost, http.MethodPatch, http.MethodGet} {
				s := protocol(1).serve(t, fault)
				s.base.DisableKeepAlives = true
				err := loop.call(sending(s.Client(), func() *http.Request { return request(t, method, s.URL, strings.NewReader("x")) }))
				if loop.repeats || method == http.MethodGet {
					testutil.Equal(t, method+"s under "+name, s.requests.Load(), 3)
					continue
				}
				testutil.Equal(t, method+"s under "+name, s.requests.Load(), 1)
				testutil.Matches(t, err, retry.ErrOutcomeUnknown)
				testutil.Says(t, err, "Policy.Idempotent")
			}
		}
	}
}

func TestALoopStillRepeatsWhatIsSafe(t *testing.T) {
	for name, tc := range map[string]struct {
		first   http.HandlerFunc
		keyed   bool
		refused bool
	}{
		"a keyed POST":   {first: reply(504, ""), keyed: true},
		"a 429":          {first: reply(429, "")},
		"a refused dial": {first: ok, refused: true},
	} {
		for _, plain := range []bool{true, false} {
			s := protocol(1).serve(t, tc.first, ok)
			s.transport.Policy.Attempts = 1
			if tc.refused {
				s.refuseWhen(t, once())
			}
			client := &http.Client{Transport: s.transport}
			if plain {
				client = s.Client()
			}
			err := retry.Run(t.Context(), threeAtOnce, sending(client, func() *http.Request {
				if tc.keyed {
					return keyed(s.post(t))
				}
				return s.post(t)
			}))
			if err != nil {
				t.Errorf("%s, plain client %v: %v", name, plain, err)
			}
		}
	}
}

func TestAJobQueueStillRetriesAWebhook(t *testing.T) {
	s := protocol(1).serve(t, reply(504, ""))
	for _, client := range []*http.Client{s.Client(), {Transport: s.transport}} {
		err := sending(client, func() *http.Request { return s.post(t) })(t.Context())
		if _, again := (retry.Policy{If: retryhttp.Transient}).Next(1, err); !again {
			t.Errorf("%v is not retried", err)
		}
	}
}

func TestARefusalThatAnEarlierSendMayHaveCaused(t *testing.T) {
	for _, tc := range []struct {
		method   string
		status   int
		ownDoing bool
	}{
		{http.MethodDelete, 404, true}, {http.MethodDelete, 410, true}, {http.MethodPut, 409, true},
		{http.MethodPut, 404, false}, {http.MethodGet, 404, false}, {http.MethodDelete, 403, false},
	} {
		for name, pr := range preludes {
			s := pr.serve(t, 1, reply(tc.status, ""))
			got, err := fetch(s.transport, request(t, tc.method, s.URL, nil))
			unknown := tc.ownDoing && pr.doubt
			if errors.Is(err, retry.ErrOutcomeUnknown) != unknown || (got.Status == tc.status) == unknown {
				t.Errorf("a %s that gets %d after %s: %v, %v", tc.method, tc.status, name, got, err)
			}
		}
	}
}

func TestAKeyOfEmptyQuotesIsBlank(t *testing.T) {
	for _, key := range []string{`""`, ` " " `} {
		s := protocol(1).serve(t, busy)
		req := s.post(t)
		req.Header.Set("Idempotency-Key", key)
		s.expect(t, req, answer{503, "busy"}, 1)
	}
}

func TestACDNsOriginErrorsAreRetried(t *testing.T) {
	for status := 520; status <= 524; status++ {
		s := protocol(1).serve(t, reply(status, ""), ok)
		s.expect(t, s.get(t), isOK, 2)
	}
}

func TestALoopAroundATransportRefusesTheWaitThatItRefused(t *testing.T) {
	s := protocol(1).serve(t, reply(503, "", "Retry-After", "86400"))
	p := retry.Policy{OnRetry: func(_ context.Context, e retry.Event) { t.Fatal("waiting for ", e.Delay) }}
	err := retry.Run(t.Context(), p, sending(&http.Client{Transport: s.transport}, func() *http.Request { return s.get(t) }))
	testutil.Matches(t, err, retry.ErrMaxRetryAfter)
}

func TestWhichRedirectsShowThatAWriteWasApplied(t *testing.T) {
	for _, tc := range []struct {
		method          string
		redirect, sends int
	}{{http.MethodPost, 303, 1}, {http.MethodPost, 302, 1}, {http.MethodPost, 307, 3}, {http.MethodGet, 303, 3}} {
		for _, plain := range []bool{true, false} {
			var sent counter
			s := protocol(1).serve(t, counting(&sent, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/" {
					http.Redirect(w, r, "/next", tc.redirect)
					return
				}
				w.WriteHeader(http.StatusNotFound)
			}))
			client := &http.Client{Transport: s.transport}
			if plain {
				client = s.Client()
			}
			_ = retry.Run(t.Context(), threeAtOnce, sending(client, func() *http.Request { return request(t, tc.method, s.URL, nil) }))
			testutil.Equal(t, fmt.Sprint(tc, ", plain client ", plain), sent.of("/"), tc.sends)
		}
	}
}

func TestALoopRepeatsAKeyedPOSTThatATransportSaw(t *testing.T) {
	for name, retries := range map[string]retry.Matcher{"gave up on": nil, "did not retry": retry.Any()} {
		s := protocol(1).serve(t, cut, ok)
		s.transport.Policy = retry.Policy{Attempts: 1, If: retries}
		if err := retry.Run(t.Context(), threeAtOnce, sending(&http.Client{Transport: s.transport}, func() *http.Request { return keyed(s.post(t)) })); err != nil {
			t.Errorf("one that the transport %s: %v", name, err)
		}
	}
}

func TestAWriteThatIsMarkedIdempotentKeepsItsDoubt(t *testing.T) {
	s := protocol(1).serve(t, reply(504, ""), reply(400, ""))
	post := sending(&http.Client{Transport: s.transport}, func() *http.Request { return s.post(t) })
	err := retry.Run(t.Context(), threeAtOnce, func(ctx context.Context) error { return retry.Idempotent(post(ctx)) })
	testutil.Equal(t, "sends", s.requests.Load(), 3)
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
}

func TestAMoveThatFindsNothingMayHaveMovedIt(t *testing.T) {
	s := protocol(1).serve(t, cut, reply(404, ""))
	s.transport.Idempotent = func(*http.Request) bool { return true }
	_, err := fetch(s.transport, request(t, "MOVE", s.URL, nil))
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
}

func TestALoopRepeatsWhatBreaksAfterASafeRequestsRedirect(t *testing.T) {
	redirect := reply(303, "", "Location", "/receipt")
	for name, tc := range map[string]struct {
		fault      http.HandlerFunc
		newRequest func(*server) *http.Request
	}{
		"a GET's body":         {cutInBody, func(s *server) *http.Request { return s.get(t) }},
		"a keyed POST's reply": {cut, func(s *server) *http.Request { return keyed(s.post(t)) }},
	} {
		s := protocol(1).serve(t, redirect, tc.fault, ok)
		s.base.DisableKeepAlives = true
		s.transport.Policy.If = retry.Any()
		send := sending(&http.Client{Transport: s.transport}, func() *http.Request { return tc.newRequest(s) })
		testutil.Equal(t, "the error after "+name, retry.Run(t.Context(), threeAtOnce, send), nil)
		testutil.Equal(t, "requests after "+name, s.requests.Load(), 3)
	}
}

func TestALoopRepeatsAKeyedPOSTAfterTheClientsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sends := 0
		client := &http.Client{Timeout: time.Second, Transport: &retryhttp.Transport{Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			sends++
			<-req.Context().Done()
			time.Sleep(time.Millisecond) // so that the client has seen its timer too
			return nil, req.Context().Err()
		})}}
		err := retry.Run(t.Context(), threeAtOnce, sending(client, func() *http.Request { return keyed(request(t, http.MethodPost, fakeURL, nil)) }))
		testutil.Says(t, err, "Client.Timeout")
		testutil.Equal(t, "sends", sends, 3)
	})
}

func TestAWritesUpgradedConnectionCanStillBeWrittenTo(t *testing.T) {
	conn, _ := net.Pipe()
	transport := &retryhttp.Transport{Base: roundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusSwitchingProtocols, Body: conn}, nil
	})}
	resp, err := transport.RoundTrip(request(t, http.MethodPost, fakeURL, nil))
	testutil.OK(t, err)
	defer resp.Body.Close()
	if _, ok := resp.Body.(io.Writer); !ok {
		t.Errorf("the body is a %T", resp.Body)
	}
}

func TestASendThatNetHTTPReplayedLeavesADoubtThatOutlastsA429(t *testing.T) {
	s := protocol(1).serve(t, ok, cut, reply(429, ""), reply(404, ""))
	s.expect(t, s.get(t), isOK, 1) // net/http replays only on a connection that has been used
	_, err := fetch(s.transport, keyed(request(t, http.MethodDelete, s.URL, nil)))
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
}

func TestABatchWhoseWritesMayAllHaveBeenAppliedSendsNoMoreInThatRound(t *testing.T) {
	s := protocol(1).serve(t, reply(504, ""))
	post := sending(s.Client(), func() *http.Request { return s.post(t) })
	_, err := retry.InBatches(t.Context(), threeAtOnce, make([]int, 10), 1, func(ctx context.Context, _ []int) ([]retry.Result[int], error) {
		return []retry.Result[int]{{Err: post(ctx)}}, nil
	})
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	testutil.Equal(t, "requests", s.requests.Load(), 3)
}

func TestAWritesSuccessIsNoFailureWhateverIfSays(t *testing.T) {
	s := protocol(1).serve(t, reply(201, "made"))
	s.transport.Policy.If = retry.All()
	rec := testutil.Record(&s.transport.Policy)
	s.expect(t, keyed(s.post(t)), answer{201, "made"}, 1)
	testutil.Equal(t, "the error that OnDone gets", rec.Done[0].Err, nil)
}
