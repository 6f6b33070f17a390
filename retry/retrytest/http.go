package retrytest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
)

// Client returns a client whose requests h serves, whatever their host and scheme. Give the
// client, or its Transport, to the code under test. It speaks HTTP/1.1 in memory, with a
// new connection for each request, and h gets a request once its whole body has come.
func (s *Stage) Client(h http.Handler) *http.Client {
	t := &transport{run: s.run}
	server := s.run.startServer(func(w http.ResponseWriter, req *http.Request) { t.serve(h, w, req) })
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		sent := ctx.Value(sendKey{}).(*send)
		if sent.effect == refused {
			return nil, errRefused()
		}
		return server.dial(func(c net.Conn) net.Conn { return sendConn{c, sent} })
	}
	// Without keep-alives, net/http replays no request by itself.
	t.base = &http.Transport{DialContext: dial, DialTLSContext: dial, DisableKeepAlives: true}
	return &http.Client{Transport: t}
}

type transport struct {
	run  *run
	base *http.Transport
}

type sendKey struct{}

// A sendConn is the server's end of one send's connection.
type sendConn struct {
	net.Conn
	send *send
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	s := newHTTPSend(req)
	t.run.admit(req.Context(), s, previewOf(req))
	watched := req.WithContext(context.WithValue(req.Context(), sendKey{}, s))
	if !s.bodyKnown {
		watched.Body = &requestBody{Closer: req.Body, source: req.Body, left: req.ContentLength, run: t.run, send: s}
	}
	resp, err := t.base.RoundTrip(watched)
	if err != nil {
		return nil, err
	}
	resp.Request = req
	if resp.Body != http.NoBody {
		t.run.update(func() { s.holdsReply = true })
		resp.Body = &responseBody{resp.Body, t.run, s}
	}
	return resp, nil
}

func newHTTPSend(req *http.Request) *send {
	method := strings.ToUpper(cmp.Or(req.Method, http.MethodGet))
	s := &send{
		protocol: overHTTP, label: method + " " + cmp.Or(req.URL.EscapedPath(), "/"), host: req.URL.Host,
		query: req.URL.RawQuery, key: keyIn(req.Header), bodyKnown: req.Body == nil || req.Body == http.NoBody,
		isWrite:   method == http.MethodPost || method == http.MethodPatch,
		isPartial: req.Header.Get("Content-Range") != "" || req.Header.Get("Upload-Offset") != "",
	}
	s.deadline, _ = req.Context().Deadline()
	return s
}

// previewOf returns nil if req's body cannot be read without consuming it.
func previewOf(req *http.Request) func() []byte {
	if req.GetBody == nil {
		return nil
	}
	return func() []byte {
		body, err := req.GetBody()
		if err != nil {
			return nil
		}
		content, _ := io.ReadAll(io.LimitReader(body, mostBodyBytes)) // a part only makes it unlike its call
		_, _ = req.GetBody()                                          // which rewinds a reader that the copies share
		return content
	}
}

// A requestBody records what the client sends, even where net/http then finds it too short.
type requestBody struct {
	io.Closer
	source io.Reader
	left   int64 // of the request's ContentLength
	run    *run
	send   *send
}

func (b *requestBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	b.left -= int64(n)
	if n > 0 && b.left == 0 {
		// net/http looks for bytes past the length, and may do so after the reply has come. That
		// would race with a client that rewinds its reader then, so we look now.
		extra, _ := io.ReadAll(io.LimitReader(b.source, mostBodyBytes))
		b.source = bytes.NewReader(extra)
	}
	b.run.update(func() {
		b.send.addBody(p[:n])
		b.send.bodyKnown = true
	})
	return n, err
}

type responseBody struct {
	io.ReadCloser
	run  *run
	send *send
}

func (b *responseBody) Close() error {
	b.run.update(func() { b.send.holdsReply = false })
	return b.ReadCloser.Close()
}

func (t *transport) serve(h http.Handler, w http.ResponseWriter, req *http.Request) {
	s := req.Context().Value(connKey{}).(sendConn).send
	body, err := io.ReadAll(req.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	req.Body = io.NopCloser(bytes.NewReader(body))

	switch s.effect {
	case unavailable:
		writeFailure(w, http.StatusServiceUnavailable)
	case throttled:
		seconds := fmt.Sprint(askedWait.Seconds())
		milliseconds := fmt.Sprint(askedWait.Milliseconds())
		maps.Copy(w.Header(), http.Header{
			"Retry-After": {seconds}, "Ratelimit-Reset": {seconds}, "Retry-After-Ms": {milliseconds},
			"X-Ms-Retry-After-Ms": {milliseconds}, "X-Amz-Retry-After": {milliseconds},
		})
		writeFailure(w, http.StatusTooManyRequests)
	case hung:
		t.run.hang(req.Context())
		panic(http.ErrAbortHandler)
	case gatewayTimeout:
		t.run.handle(h, s, w, req)
		writeFailure(w, http.StatusGatewayTimeout)
	case lost:
		t.run.handle(h, s, w, req)
		panic(http.ErrAbortHandler)
	case cut:
		t.run.handle(h, s, w, req)
		_ = http.NewResponseController(w).Flush() // the client may have gone
		panic(http.ErrAbortHandler)
	default:
		t.run.handle(h, s, w, req)
	}
}

// writeFailure has a body in which the common SDKs find a message.
func writeFailure(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"message":%[1]q,"error":{"type":"api_error","message":%[1]q}}`, http.StatusText(status))
}
