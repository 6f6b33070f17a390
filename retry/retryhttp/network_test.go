package retryhttp_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// behind routes s's transport through a proxy that follows plan.
func (s *server) behind(t *testing.T, plan testutil.Plan) *testutil.Proxy {
	proxy := testutil.NewProxy(t, s.Listener.Addr().String(), plan)
	s.base.CloseIdleConnections()
	s.base.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, proxy.Addr)
	}
	return proxy
}

func TestAResponseCutAtAnyByteOfItsHeadersIsRetried(t *testing.T) {
	for _, head := range []string{
		"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nX-B3_id.x:\r\nContent-Length: 2\r\n\r\n",
		"HTTP/1.0 200\r\nContent-Length: 2\r\n\r\n",
	} {
		s := protocol(1).serve(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, head+"ok")
			_ = conn.Close()
		})
		s.base.DisableKeepAlives = true
		for at := range int64(len(head)) {
			s.behind(t, testutil.RandomPlan(0, 1, at, at, testutil.Cut))
			if got, err := fetch(s.transport, s.get(t)); got != isOK {
				t.Errorf("cut after %q: %v, %v", head[:at], got, err)
			}
		}
		testutil.Equal(t, "requests", s.requests.Load(), 2*int64(len(head)))
	}
}

// damagingConn damages one byte of the next read, once it is armed.
type damagingConn struct {
	net.Conn
	at    int
	armed *atomic.Bool
}

func (c damagingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > c.at && c.armed.Swap(false) {
		p[c.at] ^= 0x80
	}
	return n, err
}

func TestADamagedTLSRecordIsRetried(t *testing.T) {
	for part, at := range map[string]int{"type": 0, "version": 1, "length": 3, "payload": 10} {
		var armed atomic.Bool
		s := protocol(2).serve(t, ok, func(w http.ResponseWriter, r *http.Request) { armed.Store(true); ok(w, r) }, ok)
		s.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			return damagingConn{conn, at, &armed}, err
		}
		s.expect(t, s.get(t), isOK, 1)
		rec := testutil.Record(&s.transport.Policy)
		got, err := fetch(s.transport, s.get(t))
		if got != isOK || len(rec.Retries) != 1 {
			t.Errorf("a damaged %s: %d retries, then %v", part, len(rec.Retries), err)
		}
	}
}

// tunnel starts a proxy that refuses its first client with refusal, and connects
// the others to s. greet reads a client's request; accepted is the answer of success.
func (s *server) tunnel(t *testing.T, scheme string, greet func(*bufio.Reader, io.Writer), refusal, accepted string) {
	listener, first := testutil.Listen(t), once()
	s.base.Proxy = http.ProxyURL(&url.URL{Scheme: scheme, Host: listener.Addr().String()})
	relay := func(client net.Conn) {
		defer client.Close()
		if greet(bufio.NewReader(client), client); first() {
			_, _ = io.WriteString(client, refusal)
			return
		}
		server, err := net.Dial("tcp", s.Listener.Addr().String())
		if err != nil {
			return
		}
		_, _ = io.WriteString(client, accepted)
		go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
		_, _ = io.Copy(client, server)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
}

func TestAProxyThatCannotReachTheServer(t *testing.T) {
	check := func(name string, s *server, retried bool) {
		got, err := fetch(s.transport, s.post(t))
		if (got == isOK) != retried || errors.Is(err, retry.ErrOutcomeUnknown) {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
	for code, retried := range map[int]bool{502: true, 503: true, 504: true, 403: false, 407: false} {
		s, status := protocol(2).serve(t, ok), fmt.Sprint(code, " ", http.StatusText(code))
		s.tunnel(t, "http", func(r *bufio.Reader, _ io.Writer) { _, _ = http.ReadRequest(r) },
			"HTTP/1.1 "+status+"\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n")
		check(status, s, retried)
	}
	socksReply := func(code byte) string { return string([]byte{5, code, 0, 1, 0, 0, 0, 0, 0, 0}) }
	for code, retried := range map[byte]bool{1: true, 2: false, 3: true, 4: true, 5: true, 6: true, 7: false} {
		s := protocol(2).serve(t, ok)
		s.tunnel(t, "socks5", func(r *bufio.Reader, w io.Writer) {
			_, _ = r.Discard(3)
			_, _ = w.Write([]byte{5, 0})
			_, _ = r.Discard(10)
		}, socksReply(code), socksReply(0))
		check(fmt.Sprint("SOCKS5 reply ", code), s, retried)
	}
}

func TestNoGETFailsWhenAnHTTP2ServerDropsItsConnections(t *testing.T) {
	const clients = 200
	each := testutil.Size(6, 25)
	var requests atomic.Int64
	s := protocol(2).serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1)%500 == 0 {
			cut(w, r)
		}
		w.WriteHeader(http.StatusNoContent) // a cut body would not be the transport's to retry
	})
	s.transport.Policy = retry.Policy{MaxElapsed: time.Minute, Backoff: retry.Exponential{Base: 5 * time.Millisecond}}
	s.base.MaxConnsPerHost = 4 // or each drop starts 200 handshakes
	var wg sync.WaitGroup
	for range clients {
		wg.Go(func() {
			for range each {
				if _, err := fetch(s.transport, s.get(t)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
}

func TestALoopAroundAClientDoesNotMultiplyItsAttempts(t *testing.T) {
	for _, clientTimeout := range []time.Duration{0, time.Minute} {
		s := protocol(1).serve(t, busy)
		client := &http.Client{Transport: s.transport, Timeout: clientTimeout}
		var last *http.Response
		err := retry.Run(t.Context(), retry.Policy{If: retry.Not(retry.GaveUp), Backoff: retry.Constant(0)}, func(context.Context) (err error) {
			last, err = client.Do(s.get(t))
			testutil.OK(t, err)
			defer last.Body.Close()
			return retryhttp.CheckStatus(last)
		})
		testutil.Equal(t, "requests", s.requests.Load(), 4)
		testutil.Equal(t, "attempts", testutil.Holds[*retryhttp.StatusError](t, err).GaveUp.Attempts, 4)
		testutil.Says(t, err, "4 attempts", "HTTP 503 Service Unavailable")

		resp, err := client.Do(s.post(t).WithContext(context.WithoutCancel(last.Request.Context())))
		testutil.OK(t, err)
		testutil.OK(t, resp.Body.Close())
		testutil.Judges(t, "GaveUp", retry.GaveUp, retryhttp.CheckStatus(resp), false) // of a POST under that context
	}
}
