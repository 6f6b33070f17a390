package retryhttp_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func TestTheZeroTransportWorks(t *testing.T) {
	s := protocol(1).serve(t, busy)
	s.transport = &retryhttp.Transport{}
	s.expect(t, s.get(t), answer{503, "busy"}, 4)

	s.transport.CloseIdleConnections()
	s.transport.Policy.Attempts = 1
	s.expect(t, s.get(t), answer{503, "busy"}, 5)
	testutil.Equal(t, "connections", s.conns.Load(), 2)
}

func TestOnlyTheDefaultStatusesAreRetried(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		for _, code := range []int{201, 400, 401, 404, 408, 409, 425, 429, 500, 501, 502, 503, 504, 505} {
			s := p.serve(t, reply(code, "first"), ok)
			if slices.Contains([]int{408, 429, 500, 502, 503, 504}, code) {
				s.expect(t, s.get(t), isOK, 2)
			} else {
				s.expect(t, s.get(t), answer{code, "first"}, 1)
			}
		}
	})
}

func TestNetworkFaultsAreRetried(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		for name, silence := range silences {
			t.Run(name, func(t *testing.T) {
				s := p.serve(t, silence, ok)
				rec := testutil.Record(&s.transport.Policy)
				s.expect(t, s.get(t), isOK, 2)
				testutil.Equal(t, "retries that were ours", len(rec.Retries), 1)
			})
		}
		t.Run("timed out", func(t *testing.T) {
			s := p.serve(t, hang, ok)
			s.impatient()
			rec := testutil.Record(&s.transport.Policy)
			got, err := fetch(s.transport, s.get(t))
			testutil.OK(t, err)
			testutil.Equal(t, "answer", got, isOK)
			testutil.Matches(t, rec.Retries[0].Err, retry.ErrAttemptTimeout)
		})
		t.Run("refused", func(t *testing.T) {
			s := p.serve(t, ok)
			s.refuseWhen(t, once())
			s.expect(t, s.get(t), isOK, 1)
		})
	})
}

func TestATimeoutIsStillOneToURLError(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		for name, limit := range map[string]func(*server){
			"AttemptTimeout":        func(s *server) { s.transport.Policy.AttemptTimeout = timeout },
			"ResponseHeaderTimeout": func(s *server) { s.base.ResponseHeaderTimeout = timeout },
		} {
			for method, want := range map[string]error{"GET": retry.ErrMaxAttempts, "POST": retry.ErrOutcomeUnknown} {
				t.Run(name+"/"+method, func(t *testing.T) {
					t.Parallel()
					s := p.serve(t, hang)
					s.transport.Policy.Attempts = map[string]int{"GET": 2, "POST": 100}[method] // a POST may time out unsent
					limit(s)
					_, err := fetch(s.transport, request(t, method, s.URL, nil))
					testutil.Matches(t, err, want)
					if p == 1 || name == "AttemptTimeout" { // HTTP/2's own header timeout does not match it
						testutil.Matches(t, err, context.DeadlineExceeded)
					}
					testutil.Judges(t, "Timeout", retry.Where((*url.Error).Timeout), err, true)
				})
			}
		}
	})
}

// noSuchHost is a resolver whose server, on loopback, knows no name.
func noSuchHost(t *testing.T) *net.Resolver {
	dns, err := net.ListenPacket("udp", "127.0.0.1:0")
	testutil.OK(t, err)
	t.Cleanup(func() { _ = dns.Close() })
	go func() {
		for message := make([]byte, 1500); ; {
			n, from, err := dns.ReadFrom(message)
			if err != nil {
				return
			}
			message[2], message[3] = 0x81, 0x83 // the question again, as an answer of NXDOMAIN
			_, _ = dns.WriteTo(message[:n], from)
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", dns.LocalAddr().String())
	}}
}

func TestLastingFaultsAreNotRetried(t *testing.T) {
	s := protocol(2).serve(t, ok)
	wrongName := s.base.Clone()
	wrongName.TLSClientConfig.ServerName = "other.invalid"
	for name, tc := range map[string]struct {
		base *http.Transport
		url  string
		is   retry.Matcher
	}{
		"unknown authority": {&http.Transport{}, s.URL, retry.As[*tls.CertificateVerificationError]()},
		"wrong name":        {wrongName, s.URL, retry.As[x509.HostnameError]()},
		"bad scheme":        {&http.Transport{}, "gopher://" + s.Listener.Addr().String(), retry.All()},
		"unknown host": {
			&http.Transport{DialContext: (&net.Dialer{Resolver: noSuchHost(t)}).DialContext}, "http://nowhere.invalid./",
			retry.Where(func(e *net.DNSError) bool { return e.IsNotFound }),
		},
	} {
		transport := &retryhttp.Transport{Base: tc.base}
		rec := testutil.Record(&transport.Policy)
		_, err := fetch(transport, request(t, http.MethodGet, tc.url, nil))
		if !tc.is(err) || len(rec.Retries) > 0 {
			t.Errorf("%s: %d retries, then %v", name, len(rec.Retries), err)
		}
	}
}

func TestABodyThatIsCutIsTransientToAnOuterLoop(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		for _, fault := range []http.HandlerFunc{cut, reset, abort} {
			headersRead := make(chan struct{})
			s := p.serve(t, func(w http.ResponseWriter, r *http.Request) {
				_ = http.NewResponseController(w).Flush()
				<-headersRead
				fault(w, r)
			})
			resp, err := s.transport.RoundTrip(s.get(t))
			testutil.OK(t, err)
			close(headersRead)
			_, err = io.ReadAll(resp.Body)
			testutil.Judges(t, "Transient", retryhttp.Transient, err, true)
			_ = resp.Body.Close()
		}
	})
}

func TestTransientIsFalseFor(t *testing.T) {
	for _, err := range []error{
		nil, context.Canceled, errors.New("stream error: stream ID 1; PROTOCOL_ERROR"),
		errors.New(`malformed HTTP response "SSH-2.0-OpenSSH_9.2"`), errors.New(`malformed HTTP status code "2000"`),
		errors.New(`malformed MIME header: missing colon: "not a header"`), errors.New(`malformed MIME header line: "a\x00: b"`),
		errors.New("tls: first record does not look like a TLS handshake"), errors.New("unknown error connection not allowed by ruleset"),
		&retryhttp.StatusError{StatusCode: 429, Header: http.Header{"X-Should-Retry": {"false"}}},
		errors.Join(io.EOF, retry.ErrOutcomeUnknown), errors.Join(&retryhttp.StatusError{StatusCode: 503}, retry.ErrOutcomeUnknown),
	} {
		testutil.Judges(t, "Transient", retryhttp.Transient, err, false)
	}
}

func TestIfRulesAndBudgetSeeStatuses(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		s := p.serve(t, reply(409, ""), busy)
		s.transport.Policy.If = retryhttp.Status(409)
		s.expect(t, s.get(t), answer{503, "busy"}, 2)

		s = p.serve(t, reply(429, ""), busy, reply(429, "slow down"), busy)
		s.transport.Policy.Attempts = 10
		s.transport.Policy.Rules = []retry.Rule{{If: retryhttp.Status(429), Attempts: 2}}
		s.transport.Policy.Budget = &retry.Budget{Burst: 3, PerSecond: -1}
		s.expect(t, s.get(t), answer{429, "slow down"}, 3)
		s.expect(t, s.get(t), answer{503, "busy"}, 3+2)
		s.expect(t, s.get(t), answer{503, "busy"}, 3+2+1)
	})
}

func TestTheMessagesThatAreTransient(t *testing.T) {
	for _, message := range []string{
		"stream error: stream ID 1; INTERNAL_ERROR; received from peer", "stream error: stream ID 3; REFUSED_STREAM",
		"stream error: stream ID 5; CANCEL", "stream error: stream ID 7; NO_ERROR",
		"http: server closed idle connection", "http: unexpected EOF reading trailer",
		"net/http: cannot rewind body after connection loss",
		"http2: client connection lost", "http2: client connection force closed via ClientConn.Close",
		"http2: client conn is closed", "http2: client conn not usable", "http2: client conn could not be established",
		"http2: closing connection with FLOW_CONTROL_ERROR", "http2: no cached connection was available",
		"http2: server lowered stream limit to zero",
		`http2: server sent GOAWAY and closed the connection; LastStreamID=1, ErrCode=NO_ERROR, debug=""`,
		"http2: Transport received Server's graceful shutdown GOAWAY", "http2: Transport received GOAWAY from server ErrCode:INTERNAL_ERROR",
		"http2: Transport: cannot retry err [stream error] after Request.Body was written; define Request.GetBody to avoid this error",
		"tls: received record with version fc03 when expecting version 303", "tls: oversized record received with length 65300",
		"unknown error general SOCKS server failure", "unknown error network unreachable", "unknown error host unreachable",
		"unknown error connection refused", "unknown error TTL expired",
		"Bad gateway", "Gateway Time-out", "Request Time-out", "Service Temporarily Unavailable", "Proxy Error", "Unable to connect",
	} {
		testutil.Judges(t, "Transient", retryhttp.Transient, fmt.Errorf("get: %w", errors.New(message)), true)
	}
}

func TestTransientLooksAtEachErrorAFewTimes(t *testing.T) {
	testutil.LooksAFewTimes(t, retryhttp.Transient)
}

func TestAServerCanForbidARetry(t *testing.T) {
	for _, header := range []string{"x-should-retry", "Stripe-Should-Retry"} {
		for _, matcher := range []retry.Matcher{nil, retry.All()} {
			s := protocol(1).serve(t, reply(429, "spent", header, "False"), reply(429, "", header, "true"), ok)
			s.transport.Policy.If = matcher
			s.expect(t, s.get(t), answer{429, "spent"}, 1)
			s.expect(t, s.get(t), isOK, 3)
		}
	}
}

func TestAnotherRequestsCancelIsACutConnection(t *testing.T) {
	for method, want := range map[string]error{http.MethodGet: retry.ErrMaxAttempts, http.MethodPost: retry.ErrOutcomeUnknown} {
		_, err := fetch(&retryhttp.Transport{
			Policy: retry.Policy{Backoff: retry.Constant(0)},
			Base:   roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, context.Canceled }),
		}, request(t, method, fakeURL, nil))
		testutil.Matches(t, err, want, net.ErrClosed)
	}
}
