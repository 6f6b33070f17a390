package retryhttp_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// timeout is for attempts that are meant to time out. On a busy machine others
// may too, so a test that uses it must pass whatever their number.
const timeout = 100 * time.Millisecond

// impatient gives s's transport the timeout, and attempts enough for any machine.
func (s *server) impatient() {
	s.transport.Policy.AttemptTimeout, s.transport.Policy.MaxElapsed = timeout, time.Minute
}

// protocol is the major version: HTTP/1.1 in the clear, or HTTP/2 with TLS.
type protocol int

func overBoth(t *testing.T, test func(*testing.T, protocol)) {
	t.Run("HTTP1", func(t *testing.T) { test(t, 1) })
	t.Run("HTTP2", func(t *testing.T) { test(t, 2) })
}

// server is a real server, and a Transport for it that does not wait.
type server struct {
	*httptest.Server
	transport       *retryhttp.Transport
	base            *http.Transport
	requests, conns atomic.Int64
}

type connKey struct{}

// serve answers with each handler in turn. The last repeats.
func (p protocol) serve(t *testing.T, handlers ...http.HandlerFunc) *server {
	s := new(server)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		testutil.Equal(t, "protocol", r.ProtoMajor, int(p))
		handlers[min(int(s.requests.Add(1)), len(handlers))-1](w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		s.conns.Add(1)
		return context.WithValue(ctx, connKey{}, conn)
	}
	if s.EnableHTTP2 = p == 2; s.EnableHTTP2 {
		s.TLS = &tls.Config{Certificates: []tls.Certificate{quickCertificate()}, CurvePreferences: []tls.CurveID{tls.CurveP256}}
		s.StartTLS()
	} else {
		s.Start()
	}
	s.base = s.Client().Transport.(*http.Transport)
	if s.EnableHTTP2 {
		s.base.TLSClientConfig.CurvePreferences = s.TLS.CurvePreferences
	}
	s.transport = &retryhttp.Transport{Base: s.base, Policy: retry.Policy{Backoff: retry.Constant(0)}}
	t.Cleanup(func() { s.CloseClientConnections(); s.Close() })
	return s
}

// quickCertificate is for 127.0.0.1. With httptest's own, which is RSA, handshakes
// take half of these tests' time under the race detector.
var quickCertificate = sync.OnceValue(func() tls.Certificate {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		panic(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
})

// refuseWhen makes a dial meet a closed port whenever refuse says so.
func (s *server) refuseWhen(t *testing.T, refuse func() bool) {
	closed := testutil.RefusingAddr(t)
	s.base.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if refuse() {
			addr = closed
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
}

// once is true the first time it is called.
func once() func() bool {
	var done atomic.Bool
	return func() bool { return !done.Swap(true) }
}

func request(t *testing.T, method, url string, body io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(t.Context(), method, url, body)
	testutil.OK(t, err)
	return req
}

// An answer is a response that was read to its end.
type answer struct {
	Status int
	Body   string
}

func fetch(rt http.RoundTripper, req *http.Request) (answer, error) {
	resp, err := (&http.Client{Transport: rt}).Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, string(body)}, err
}

// expect fails unless req gets want, with the server at this many requests.
func (s *server) expect(t *testing.T, req *http.Request, want answer, requests int64) {
	t.Helper()
	got, err := fetch(s.transport, req)
	testutil.OK(t, err)
	testutil.Equal(t, "answer", got, want)
	testutil.Equal(t, "requests", s.requests.Load(), requests)
}

func (s *server) get(t *testing.T) *http.Request { return request(t, http.MethodGet, s.URL, nil) }

var (
	ok   = reply(200, "ok")
	isOK = answer{200, "ok"}
	busy = reply(503, "busy")
)

// reply takes headers as name, value, name, value.
func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func tcpOf(r *http.Request) net.Conn {
	conn := r.Context().Value(connKey{}).(net.Conn)
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return secure.NetConn()
	}
	return conn
}

func cut(_ http.ResponseWriter, r *http.Request)   { _ = tcpOf(r).Close() }
func reset(_ http.ResponseWriter, r *http.Request) { testutil.Reset(tcpOf(r)) }
func abort(http.ResponseWriter, *http.Request)     { panic(http.ErrAbortHandler) }

func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // only then does HTTP/1.1 notice that the client has gone
	<-r.Context().Done()
}

// silences are the ways of giving no response, apart from hang.
var silences = map[string]http.HandlerFunc{"cut": cut, "reset": reset, "aborted": abort}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// spiedBody knows whether it was closed.
type spiedBody struct {
	io.Reader
	onClose func()
	closed  atomic.Bool
}

func (b *spiedBody) Close() error {
	if !b.closed.Swap(true) && b.onClose != nil {
		b.onClose()
	}
	return nil
}

func (b *spiedBody) expectClosed(t *testing.T, what string) {
	t.Helper()
	if !b.closed.Load() {
		t.Error(what + " is still open")
	}
}

// counter counts by key, from any goroutine.
type counter struct {
	mu sync.Mutex
	n  map[string]int
}

func (c *counter) add(key string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.n == nil {
		c.n = map[string]int{}
	}
	c.n[key]++
	return c.n[key]
}
