package retryhttp_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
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

// A mutedConn drops what is written to it, once it is muted.
type mutedConn struct {
	net.Conn
	muted *atomic.Bool
}

func (c mutedConn) Write(p []byte) (int, error) {
	if c.muted.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestACallLeavesAnHTTP2ConnectionThatHasGoneSilentAndSparesItsStreams(t *testing.T) {
	for name, limit := range map[string]func(*server){
		"AttemptTimeout":        func(s *server) { s.transport.Policy.AttemptTimeout = timeout },
		"ResponseHeaderTimeout": func(s *server) { s.base.ResponseHeaderTimeout = timeout },
		"a hedged race": func(s *server) {
			s.transport.Policy.AttemptTimeout, s.transport.Hedge = timeout, &retry.Hedge{After: timeout / 2}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			finish := make(chan struct{})
			s := protocol(2).serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/long" {
					_ = http.NewResponseController(w).Flush()
					select {
					case <-finish:
					case <-r.Context().Done():
					}
				}
				_, _ = io.WriteString(w, "ok")
			})
			limit(s)
			s.transport.Policy.Attempts = 50 // enough for any machine, if it does leave
			var mute atomic.Pointer[atomic.Bool]
			s.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, addr)
				muted := new(atomic.Bool)
				mute.Store(muted)
				return mutedConn{conn, muted}, err
			}
			long, err := retry.DoValue(t.Context(), retry.Policy{}, func(context.Context) (*http.Response, error) {
				return s.base.RoundTrip(request(t, http.MethodGet, s.URL+"/long", nil))
			})
			testutil.OK(t, err)
			defer long.Body.Close()
			mute.Load().Store(true)

			for range 2 {
				got, err := fetch(s.transport, s.get(t))
				testutil.OK(t, err)
				testutil.Equal(t, "answer", got, isOK)
			}

			close(finish)
			rest, err := io.ReadAll(long.Body)
			testutil.OK(t, err)
			testutil.Equal(t, "the other stream's body", string(rest), "ok")
		})
	}
}

func TestOnlyTheSendAfterATimeoutRetiresItsConnection(t *testing.T) {
	for upgrade, want := range map[string][]bool{"": {false, true, false, false}, "websocket": {false, false, false, false}} {
		synctest.Test(t, func(t *testing.T) {
			var closes []bool
			transport := &retryhttp.Transport{Policy: retry.Policy{AttemptTimeout: time.Second}, Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
				closes = append(closes, req.Close)
				if len(closes) > 1 {
					return &http.Response{StatusCode: 503}, nil
				}
				derived, cancel := context.WithCancel(req.Context())
				defer cancel()
				<-derived.Done()
				testutil.Equal(t, "the error of a context that Base derived", derived.Err(), context.DeadlineExceeded)
				return nil, derived.Err()
			})}
			req := request(t, http.MethodGet, fakeURL, nil)
			req.Header.Set("Upgrade", upgrade)
			_, err := fetch(transport, req)
			testutil.OK(t, err)
			testutil.Equal(t, "Close", closes, want)
		})
	}
}

func TestAFailedCopyGivesUpTheConnectionThatTheOtherWaitsFor(t *testing.T) {
	for want, then := range map[answer]http.HandlerFunc{isOK: ok, {502, "worse"}: reply(502, "worse")} {
		var sends atomic.Int64
		s := protocol(1).serve(t, func(w http.ResponseWriter, r *http.Request) {
			testutil.Eventually(t, "the extra copy has started", func() bool { return sends.Load() == 2 })
			reply(503, megabyte)(w, r)
		}, then)
		s.base.MaxConnsPerHost = 1
		arrived := func() bool { return s.requests.Load() > 0 }
		s.transport.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
			if sends.Add(1) == 2 {
				testutil.Eventually(t, "the first copy has arrived", arrived)
			}
			return s.base.RoundTrip(req)
		})
		s.transport.Hedge, s.transport.Policy.Attempts = &retry.Hedge{After: time.Millisecond}, 1
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		s.expect(t, s.get(t).WithContext(ctx), want, 2)
		cancel()
	}
}

func TestWhatTheOtherCopyOfARequestWasTold(t *testing.T) {
	for name, tc := range map[string]struct {
		header http.Header // of the extra copy's quick 503
		status int         // of the first copy's slow answer
		wait   time.Duration
	}{
		"not to retry":    {http.Header{"X-Should-Retry": {"false"}}, 200, 0},
		"to wait an hour": {http.Header{"Retry-After": {"3600"}}, 502, time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			first := once()
			transport := &retryhttp.Transport{Hedge: &retry.Hedge{After: time.Second}, Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
				if !first() {
					return &http.Response{StatusCode: 503, Header: tc.header}, nil
				}
				time.Sleep(time.Minute)
				return &http.Response{StatusCode: tc.status}, req.Context().Err()
			})}
			resp, err := transport.RoundTrip(request(t, http.MethodGet, fakeURL, nil))
			testutil.OK(t, err)
			testutil.Equal(t, name, resp.StatusCode, tc.status)
			if tc.wait > 0 {
				testutil.Equal(t, "wait", testutil.Holds[*retryhttp.StatusError](t, retryhttp.CheckStatus(resp)).RetryAfter(), tc.wait)
			}
		})
	}
}

func TestTheResponseOfARaceThatEndedWithoutOneIsNotLeftOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sends, open atomic.Int64
		transport := &retryhttp.Transport{Hedge: &retry.Hedge{After: time.Second}, Base: roundTripFunc(func(*http.Request) (*http.Response, error) {
			if sends.Add(1)%2 == 1 {
				time.Sleep(time.Minute)
				return nil, io.ErrUnexpectedEOF
			}
			open.Add(1)
			return &http.Response{StatusCode: 503, Body: &spiedBody{Reader: strings.NewReader("busy"), onClose: func() { open.Add(-1) }}}, nil
		})}
		_, err := fetch(transport, request(t, http.MethodGet, fakeURL, nil))
		testutil.Matches(t, err, retry.ErrMaxAttempts, io.ErrUnexpectedEOF)
		testutil.Equal(t, "sends, and bodies open", []int64{sends.Load(), open.Load()}, []int64{8, 0})
	})
}

func TestTimeoutsOnAHealthyHTTP2ConnectionCauseFewDials(t *testing.T) {
	s := protocol(2).serve(t, ok, hang)
	s.expect(t, s.get(t), isOK, 1)
	s.transport.Policy.AttemptTimeout = 3 * timeout
	s.transport.Policy.Budget = &retry.Budget{Burst: 150} // so that no retry is held
	var calls sync.WaitGroup
	for range 50 {
		calls.Go(func() {
			_, err := fetch(s.transport, s.get(t))
			testutil.Matches(t, err, retry.ErrMaxAttempts)
		})
		time.Sleep(5 * time.Millisecond)
	}
	calls.Wait()
	t.Logf("%d connections", s.conns.Load())
	if conns := s.conns.Load(); conns >= 20 {
		t.Errorf("%d connections for 150 retries", conns)
	}
}

func TestAConnectionIsRetiredAtMostOnceIn30Seconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var retired []time.Duration
		transport := &retryhttp.Transport{Policy: retry.Policy{Attempts: 1}, Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			if req.Close {
				retired = append(retired, time.Since(start))
			}
			return nil, os.ErrDeadlineExceeded
		})}
		for range 70 {
			_, _ = fetch(transport, request(t, http.MethodGet, fakeURL, nil))
			time.Sleep(time.Second)
		}
		testutil.Equal(t, "retired", retired, []time.Duration{time.Second, 31 * time.Second, 61 * time.Second})
	})
}

func TestBaseMayUseTheSameClientAfterATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := new(retryhttp.Transport)
		first := once()
		transport.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
			if first() {
				return nil, os.ErrDeadlineExceeded
			}
			if req.URL.Path == "/token" {
				return textResponse(200, "ok"), nil
			}
			return transport.RoundTrip(request(t, http.MethodGet, "https://host.invalid/token", nil))
		})
		transport.Policy.Backoff = retry.Constant(0)
		start := time.Now()
		got, err := fetch(transport, request(t, http.MethodGet, "https://host.invalid/", nil))
		testutil.OK(t, err)
		testutil.Equal(t, "answer", got, isOK)
		testutil.Equal(t, "time", time.Since(start), 0)
	})
}

func TestACallLeavesASilentConnectionWithoutTLSToo(t *testing.T) {
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Proto) }))
	server.Config.Protocols = &h2c
	server.Start()
	defer server.Close()
	defer server.CloseClientConnections()
	var muted atomic.Bool
	first := once()
	base := &http.Transport{Protocols: &h2c, DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if first() {
			return mutedConn{conn, &muted}, err
		}
		return conn, err
	}}
	got, err := fetch(base, request(t, http.MethodGet, server.URL, nil))
	testutil.OK(t, err)
	muted.Store(true)

	again, err := fetch(&retryhttp.Transport{Base: base, Policy: retry.Policy{AttemptTimeout: timeout, Attempts: 50}}, request(t, http.MethodGet, server.URL, nil))

	testutil.OK(t, err)
	testutil.Equal(t, "protocols", []string{got.Body, again.Body}, []string{"HTTP/2.0", "HTTP/2.0"})
}
