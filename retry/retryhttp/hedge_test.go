package retryhttp_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// A delayed response comes after takes. It heeds no context.
type delayed struct {
	takes  time.Duration
	status int
}

// hedging returns a Transport that hedges after a second, and the bodies that it has got.
func hedging(answers ...delayed) (*retryhttp.Transport, func() []*spiedBody) {
	var mu sync.Mutex
	var bodies []*spiedBody
	base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
		body := &spiedBody{Reader: readerFunc(func([]byte) (int, error) { return 0, errors.Join(req.Context().Err()) })}
		mu.Lock()
		bodies = append(bodies, body)
		answer := answers[min(len(bodies), len(answers))-1]
		mu.Unlock()
		time.Sleep(answer.takes)
		return &http.Response{StatusCode: answer.status, Body: body}, nil
	})
	return &retryhttp.Transport{Base: base, Hedge: &retry.Hedge{After: time.Second}, Policy: retry.Policy{Attempts: 1}},
		func() []*spiedBody { mu.Lock(); defer mu.Unlock(); return bodies }
}

func TestOnlyTheWinnersBodyStaysOpen(t *testing.T) {
	const s = time.Second
	for name, tc := range map[string]struct {
		answers []delayed
		winner  int
	}{
		"the copy is faster":           {[]delayed{{5 * s, 200}, {s, 200}}, 1},
		"a fast 503, a slow 200":       {[]delayed{{5 * s, 200}, {s, 503}}, 0},
		"a 404 is an answer":           {[]delayed{{5 * s, 200}, {s, 404}}, 1},
		"both fail":                    {[]delayed{{2 * s, 503}, {5 * s, 502}}, 1},
		"the copy misses the timeout":  {[]delayed{{9 * s, 200}, {20 * s, 200}}, 0},
		"the first misses the timeout": {[]delayed{{20 * s, 200}, {8 * s, 200}}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				transport, bodies := hedging(tc.answers...)
				transport.Policy.AttemptTimeout = 10 * s
				rec := testutil.Record(&transport.Policy)

				resp, err := transport.RoundTrip(request(t, http.MethodGet, fakeURL, nil))

				testutil.OK(t, err)
				testutil.Equal(t, "status and hedges", []int{resp.StatusCode, rec.Done[0].Hedges}, []int{tc.answers[tc.winner].status, 1})
				if bodies()[tc.winner].closed.Load() {
					t.Error("the winner's body is closed")
				}
				bodies()[1-tc.winner].expectClosed(t, "the loser's body")
				time.Sleep(time.Hour)
				_, err = resp.Body.Read(nil)
				testutil.OK(t, err)
				testutil.OK(t, resp.Body.Close())
				_, err = resp.Body.Read(nil)
				testutil.Matches(t, err, context.Canceled)
			})
		})
	}
}

func TestAttemptTimeoutBoundsTheWholeRace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport, _ := hedging(delayed{11 * time.Second, 200}, delayed{9500 * time.Millisecond, 200})
		transport.Policy.AttemptTimeout = 10 * time.Second
		_, err := transport.RoundTrip(request(t, http.MethodGet, fakeURL, nil))
		testutil.Matches(t, err, retry.ErrAttemptTimeout)
	})
}

func TestAPanicDuringARaceLeavesNoResponseOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport, bodies := hedging(delayed{5 * time.Second, 200}, delayed{time.Second, 503})
		transport.Policy.If = func(error) bool { panic("boom") }
		defer func() {
			testutil.Equal(t, "panic", recover(), "boom")
			bodies()[0].expectClosed(t, "the first body")
			bodies()[1].expectClosed(t, "the second body")
		}()
		_, _ = transport.RoundTrip(request(t, http.MethodGet, fakeURL, nil))
	})
}

func TestWhichRequestsAreHedged(t *testing.T) {
	for name, tc := range map[string]struct {
		method string
		header http.Header
		body   io.Reader
		sent   int
	}{
		"GET": {"GET", nil, nil, 2}, "HEAD": {"HEAD", nil, nil, 2}, "no method": {"", nil, nil, 2},
		"PUT": {"PUT", nil, nil, 1}, "DELETE": {"DELETE", nil, nil, 1}, "OPTIONS": {"OPTIONS", nil, nil, 1},
		"a keyed POST": {"POST", http.Header{"Idempotency-Key": {"1"}}, nil, 1},
		"an upgrade":   {"GET", http.Header{"upgrade": {"websocket"}}, nil, 1},
		"a body":       {"GET", nil, strings.NewReader("query"), 1},
		"refused":      {"GET", nil, nil, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			transport, bodies := hedging(delayed{time.Minute, 200})
			transport.Idempotent = func(*http.Request) bool { return name != "refused" }
			req := request(t, http.MethodGet, fakeURL, tc.body)
			req.Method, req.Header = tc.method, tc.header
			_, err := transport.RoundTrip(req)
			testutil.OK(t, err)
			testutil.Equal(t, name, len(bodies()), tc.sent)
		})
	}
}

func TestAWinnersLargeBodyIsWholeAndResumed(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		s := p.serve(t, hang, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("ETag", `"a"`)
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(megabyte))
		})
		proxy, req := s.resuming(t, testutil.RandomPlan(1, 4, 100<<10, 200<<10, testutil.Cut))
		s.transport.Hedge, s.transport.Policy.AttemptTimeout = &retry.Hedge{After: 10 * time.Millisecond}, time.Minute
		rec := testutil.Record(&s.transport.Policy)

		got, err := fetch(s.transport, req)

		testutil.OK(t, err)
		testutil.Whole(t, got.Body, megabyte)
		testutil.AtLeast(t, "copies", rec.Done[0].Hedges, 1)
		testutil.AtLeast(t, "cuts", proxy.Faults.Load(), 1)
	})
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error { c.closed(); return c.Conn.Close() }

func TestManyHedgedCallsLeaveNothingBehind(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		const callers = 20
		page := megabyte[:20<<10]
		var seeds atomic.Uint64
		s := p.serve(t, func(w http.ResponseWriter, r *http.Request) {
			dice := rand.New(rand.NewPCG(seeds.Add(1), 0))
			time.Sleep(time.Duration(dice.IntN(4)) * time.Millisecond)
			[]http.HandlerFunc{busy, abort, reply(200, page)}[min(dice.IntN(12), 2)](w, r)
		})
		var conns, bodies, whole, hedges atomic.Int64
		s.base.MaxIdleConnsPerHost, s.base.MaxConnsPerHost = 2*callers, 2*callers
		s.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			conns.Add(1)
			return countedConn{conn, sync.OnceFunc(func() { conns.Add(-1) })}, nil
		}
		s.transport.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
			resp, err := s.base.RoundTrip(req)
			if err == nil {
				bodies.Add(1)
				body := resp.Body
				resp.Body = &spiedBody{Reader: body, onClose: func() { bodies.Add(-1); _ = body.Close() }}
			}
			return resp, err
		})
		s.transport.Hedge = &retry.Hedge{After: 2 * time.Millisecond, Ratio: 0.5}
		s.transport.Policy.OnDone = func(_ context.Context, e retry.Event) { hedges.Add(int64(e.Hedges)) }

		calls := testutil.Size(300, 10_000)
		var wg sync.WaitGroup
		for range callers {
			wg.Go(func() {
				for i := range calls / callers {
					patience := []time.Duration{time.Duration(i%5) * time.Millisecond, time.Minute}[min(i%7, 1)]
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					got, err := fetch(s.transport, s.get(t).WithContext(ctx))
					if got.Status == 200 && (err == nil && got.Body != page || err != nil && ctx.Err() == nil) {
						t.Errorf("a winner's body has %d bytes: %v", len(got.Body), err)
					} else if got.Body == page {
						whole.Add(1)
					}
					cancel()
				}
			})
		}
		wg.Wait()

		if t.Logf("%d of %d whole, %d copies", whole.Load(), calls, hedges.Load()); whole.Load() < int64(calls)/2 || hedges.Load() < 10 {
			t.Error("too few successes or copies")
		}
		testutil.Eventually(t, "every body and connection is closed", func() bool {
			s.base.CloseIdleConnections()
			return bodies.Load() == 0 && conns.Load() == 0
		})
		testutil.NoGoroutineIn(t, "retrykit/retry.", "retrykit/retry/retryhttp.")
	})
}
