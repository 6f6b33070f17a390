package retryhttp_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func (s *server) post(t *testing.T) *http.Request {
	return request(t, http.MethodPost, s.URL, strings.NewReader("order"))
}

func logSays(t *testing.T, rec *testutil.Recorder, why string) {
	t.Helper()
	if lines := rec.Lines(); len(lines) != 1 || !strings.Contains(lines[0], why) {
		t.Errorf("the log is %q, want one record with %q", lines, why)
	}
}

func TestAPOSTThatMayHaveBeenAppliedIsNeverSentAgain(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		for name, silence := range silences {
			t.Run(name, func(t *testing.T) {
				s := p.serve(t, ok, silence, ok)
				s.transport.Policy.If = retry.All()
				s.expect(t, s.get(t), isOK, 1) // so that the POST finds a used connection
				rec := testutil.Record(&s.transport.Policy)

				_, err := retry.DoValue(t.Context(), retry.Policy{}, func(context.Context) (answer, error) {
					return fetch(s.transport, s.post(t))
				})

				testutil.Matches(t, err, retry.ErrOutcomeUnknown)
				testutil.Equal(t, "requests", s.requests.Load(), 2)
				logSays(t, rec, "may have been sent")
			})
		}
		t.Run("timed out", func(t *testing.T) {
			s := p.serve(t, hang)
			s.impatient()
			_, err := retry.DoValue(t.Context(), retry.Policy{}, func(context.Context) (answer, error) {
				return fetch(s.transport, s.post(t))
			})
			testutil.Matches(t, err, retry.ErrOutcomeUnknown, retry.ErrAttemptTimeout)
			testutil.AtMost(t, "sends", s.requests.Load(), 1)
		})
		t.Run("503", func(t *testing.T) {
			s := p.serve(t, busy, ok)
			s.transport.Policy.If = retry.All()
			rec := testutil.Record(&s.transport.Policy)
			s.expect(t, s.post(t), answer{503, "busy"}, 1)
			logSays(t, rec, "not idempotent: HTTP 503")
		})
	})
}

func TestAPOSTIsRetriedIfItWasNeverSentOrGotA429(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		s := p.serve(t, reply(429, ""), ok)
		s.refuseWhen(t, once())
		var ownTrace atomic.Int64
		req := s.post(t)
		req = req.WithContext(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			GotConn: func(httptrace.GotConnInfo) { ownTrace.Add(1) },
		}))
		s.expect(t, req, isOK, 2)
		testutil.Equal(t, "connections that the caller's own trace saw", ownTrace.Load(), 2)
	})
}

func TestAPOSTThatWasNeverSentHasAKnownOutcome(t *testing.T) {
	s := protocol(1).serve(t, ok)
	s.refuseWhen(t, func() bool { return true })
	_, err := fetch(s.transport, s.post(t))
	testutil.Matches(t, err, retry.ErrMaxAttempts)
	testutil.Misses(t, err, retry.ErrOutcomeUnknown)
}

func TestProofThatNothingWasSent(t *testing.T) {
	t.Run("does not carry over from an earlier attempt", func(t *testing.T) {
		s := protocol(1).serve(t, cut, ok)
		s.refuseWhen(t, once())
		_, err := fetch(s.transport, s.post(t))
		testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	})
	t.Run("is not given by a dial error", func(t *testing.T) {
		// net/http itself replays a keyed request when a used connection dies.
		s := protocol(1).serve(t, ok, cut, ok)
		s.refuseWhen(t, func() bool { return s.requests.Load() == 2 })
		s.transport.Idempotent = func(*http.Request) bool { return false }
		s.expect(t, s.get(t), isOK, 1)
		req := s.post(t)
		req.Header.Set("Idempotency-Key", "1")

		_, err := fetch(s.transport, req)
		testutil.Matches(t, err, retry.ErrOutcomeUnknown)
		testutil.Equal(t, "the failing step", testutil.Holds[*net.OpError](t, err).Op, "dial")
	})
	t.Run("is not given by a silent trace", func(t *testing.T) {
		base := roundTripFunc(func(*http.Request) (*http.Response, error) {
			return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		})
		_, err := fetch(&retryhttp.Transport{Base: base}, request(t, http.MethodPost, fakeURL, nil))
		testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	})
}

func TestWhichRequestsAreIdempotent(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		for _, tc := range []struct {
			method   string
			header   http.Header
			verdict  func(*http.Request) bool
			requests int64
		}{
			{"", nil, nil, 2}, {"HEAD", nil, nil, 2}, {"OPTIONS", nil, nil, 2}, {"TRACE", nil, nil, 2},
			{"PUT", nil, nil, 2}, {"DELETE", nil, nil, 2},
			{"POST", nil, nil, 1}, {"PATCH", nil, nil, 1}, {"LOCK", nil, nil, 1},
			{"POST", http.Header{"Idempotency-Key": {"1"}}, nil, 2},
			{"POST", http.Header{"idempotency-key": {"1"}}, nil, 2},
			{"PATCH", http.Header{"X-Idempotency-Key": nil}, nil, 2},
			{"POST", http.Header{"Idempotency-Key": {""}}, nil, 1},
			{"POST", http.Header{"x-idempotency-key": {" "}}, nil, 1},
			{"POST", http.Header{"Idempotency-Key": {""}, "X-Idempotency-Key": {"1"}}, nil, 2},
			{"POST", nil, func(*http.Request) bool { return true }, 2},
			{"GET", nil, func(*http.Request) bool { return false }, 1},
		} {
			s := p.serve(t, busy, ok)
			s.transport.Idempotent = tc.verdict
			req := s.get(t)
			req.Method, req.Header = tc.method, tc.header
			if _, err := fetch(s.transport, req); err != nil || s.requests.Load() != tc.requests {
				t.Errorf("%q with %v: %d requests, then %v", tc.method, tc.header, s.requests.Load(), err)
			}
		}
	})
}

// faultyShop applies orders, with a fault before, during or after half of them.
func faultyShop(arrivals, applied *counter) http.HandlerFunc {
	faults := []http.HandlerFunc{cut, reset, abort, busy, reply(500, "")}
	return func(w http.ResponseWriter, r *http.Request) {
		order := r.URL.RawQuery
		id, _ := strconv.ParseUint(order, 10, 64)
		dice := rand.New(rand.NewPCG(id, uint64(arrivals.add(order))))
		when, fault := dice.IntN(8), faults[dice.IntN(len(faults))]
		switch when {
		case 0:
			reply(429, "", "Connection", "close")(w, r)
		case 1:
			fault(w, r)
		case 2:
			_, _ = io.CopyN(io.Discard, r.Body, 2)
			applied.add(order)
			fault(w, r)
		case 3:
			_, _ = io.Copy(io.Discard, r.Body)
			applied.add(order)
			fault(w, r)
		default:
			applied.add(order)
			ok(w, r)
		}
	}
}

func TestNoneOfAThousandPOSTsIsAppliedTwice(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		const senders = 4
		posts := testutil.Size(200, 1000)
		var arrivals, applied, neverSent, outcomes counter
		var dials atomic.Int64
		s := p.serve(t, faultyShop(&arrivals, &applied))
		s.refuseWhen(t, func() bool { return dials.Add(1)%3 == 0 })
		s.transport.Policy.If = retry.All()
		rec := testutil.Record(&s.transport.Policy)

		var wg sync.WaitGroup
		for sender := range senders {
			wg.Go(func() {
				for id := sender; id < posts; id += senders {
					order := strconv.Itoa(id)
					resp, err := s.transport.RoundTrip(request(t, http.MethodPost, s.URL+"?"+order, strings.NewReader("an order")))
					switch {
					case err == nil:
						_ = resp.Body.Close()
						outcomes.add(resp.Status)
					case errors.Is(err, retry.ErrOutcomeUnknown):
						outcomes.add("unknown")
					default:
						neverSent.add(order)
					}
				}
			})
		}
		wg.Wait()
		s.Close()

		for order, times := range applied.n {
			testutil.Equal(t, "times order "+order+" was applied", times, 1)
			testutil.Equal(t, "order "+order+" was said never to have been sent", neverSent.n[order], 0)
		}
		t.Logf("%d applied, %d retries, outcomes %v", len(applied.n), len(rec.Retries), outcomes.n)
		if min(len(rec.Retries), outcomes.n["unknown"], outcomes.n["200 OK"]) < posts/10 {
			t.Error("want at least a tenth each of retries, unknown outcomes and successes")
		}
	})
}

func TestNetHTTPDoesNotReplayAPOSTWithABlankKey(t *testing.T) {
	var sent atomic.Bool
	s := protocol(1).serve(t, ok, func(w http.ResponseWriter, r *http.Request) {
		_, has := r.Header["Idempotency-Key"]
		sent.Store(has)
		cut(w, r)
	}, ok)
	s.expect(t, s.get(t), isOK, 1)
	req := s.post(t)
	req.Header.Set("Idempotency-Key", "")

	_, err := fetch(s.transport, req)

	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	testutil.Equal(t, "requests", s.requests.Load(), 2)
	if !sent.Load() {
		t.Error("the blank header never reached the server")
	}
	testutil.Equal(t, "the caller's header", req.Header, http.Header{"Idempotency-Key": {""}})
}

func TestAFailureThatOnlySafetyKeptFromARetryEarnsNothing(t *testing.T) {
	streamed := func(req *http.Request) { req.Method, req.GetBody = http.MethodPut, nil }
	for name, tc := range map[string]struct {
		answer  http.HandlerFunc
		change  func(*http.Request)
		retries int
	}{
		"503":        {busy, func(*http.Request) {}, 1},
		"reset":      {reset, func(*http.Request) {}, 1},
		"no GetBody": {busy, streamed, 1},
		"404":        {reply(404, ""), func(*http.Request) {}, 20},
	} {
		s := protocol(1).serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				busy(w, r)
				return
			}
			tc.answer(w, r)
		})
		s.transport.Policy.Budget = &retry.Budget{Burst: 1, PerSecond: -1}
		rec := testutil.Record(&s.transport.Policy)
		for range 20 {
			for range 10 {
				req := s.post(t)
				tc.change(req)
				_, _ = fetch(s.transport, req)
			}
			_, _ = fetch(s.transport, s.get(t))
		}
		testutil.Equal(t, name+": retries of 20 GETs", len(rec.Retries), tc.retries)
	}
}

func TestTheNoteAppearsOnlyWhereItStoppedARetry(t *testing.T) {
	s := protocol(1).serve(t, reply(404, ""))
	rec := testutil.Record(&s.transport.Policy)
	s.expect(t, s.post(t), answer{Status: 404}, 1)
	s.expect(t, request(t, http.MethodPut, s.URL, io.LimitReader(zeros{}, 1)), answer{Status: 404}, 2)
	for _, e := range rec.Done {
		testutil.Equal(t, "message", e.Err.Error(), "HTTP 404 Not Found")
	}
}

func TestAPOSTWhoseResponseComesTooLateIsNotSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := 0
		_, err := fetch(&retryhttp.Transport{
			Policy: retry.Policy{AttemptTimeout: time.Second},
			Base: roundTripFunc(func(*http.Request) (*http.Response, error) {
				requests++
				time.Sleep(2 * time.Second)
				return &http.Response{StatusCode: 200}, nil
			}),
		}, request(t, http.MethodPost, fakeURL, nil))
		testutil.Matches(t, err, retry.ErrOutcomeUnknown, retry.ErrAttemptTimeout)
		testutil.Equal(t, "requests", requests, 1)
	})
}
