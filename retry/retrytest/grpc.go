package retrytest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// GRPC returns a dialer for grpc.WithContextDialer, whose connections server serves. server
// is a *grpc.Server. Use insecure credentials, and a target such as "passthrough:///shop".
//
// Every call counts as a write, since nothing on the wire says that one only reads. So
// [Stage.Allow] a duplicate of those that do.
func (s *Stage) GRPC(server http.Handler) func(context.Context, string) (net.Conn, error) {
	pipes := s.run.startServer(func(w http.ResponseWriter, req *http.Request) { s.run.serveGRPC(server, w, req) })
	return func(context.Context, string) (net.Conn, error) {
		return pipes.dial(func(c net.Conn) net.Conn { return &refusingConn{Conn: c} })
	}
}

// gRPC's status codes.
const (
	codeResourceExhausted = 8
	codeUnavailable       = 14
)

func (r *run) serveGRPC(server http.Handler, w http.ResponseWriter, req *http.Request) {
	conn := req.Context().Value(connKey{}).(*refusingConn)
	message := peekMessage(req)
	fields := protobufFields(message)
	s := &send{
		protocol: overGRPC, label: req.URL.Path, host: req.Host, isWrite: true, bodyKnown: true, bodyText: fields.String(),
		key: cmp.Or(keyIn(req.Header), fields.valueOf(keyFieldNumber(server, req.URL.Path))),
	}
	s.addBody(message)
	r.admit(req.Context(), s, nil)

	switch s.effect {
	case refused:
		conn.refusals.Add(1)
		panic(http.ErrAbortHandler)
	case unavailable:
		writeStatus(w, codeUnavailable)
	case throttled:
		w.Header().Set("Grpc-Retry-Pushback-Ms", fmt.Sprint(askedWait.Milliseconds()))
		w.Header().Set("Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString(throttledStatus()))
		writeStatus(w, codeResourceExhausted)
	case hung:
		r.hang(req.Context())
		panic(http.ErrAbortHandler)
	case gatewayTimeout:
		r.handle(server, s, w, req)
		writeStatus(w, codeUnavailable)
	case lost, cut:
		r.handle(server, s, w, req)
		time.Sleep(time.Millisecond) // so that the calls beside it finish, and meet no fault by chance
		_ = conn.Close()
	default:
		r.handle(server, s, w, req)
	}
}

const statusMessage = "retrytest: a rehearsed fault"

// writeStatus sends a response that has only trailers.
func writeStatus(w http.ResponseWriter, code int) {
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Grpc-Status", strconv.Itoa(code))
	w.Header().Set("Grpc-Message", statusMessage)
}

// peekMessage returns the first message of req, and leaves it in the body. It returns nil
// for a stream whose client sends none until it has heard from the server.
func peekMessage(req *http.Request) []byte {
	body := &peekedBody{ReadCloser: req.Body, ready: make(chan struct{})}
	req.Body = body
	const prefixSize = 5 // a flag, and the length
	go func() {
		defer close(body.ready)
		if _, err := io.CopyN(&body.head, body.ReadCloser, prefixSize); err == nil {
			// An error comes again when the handler reads on.
			_, _ = io.CopyN(&body.head, body.ReadCloser, int64(binary.BigEndian.Uint32(body.head.Bytes()[1:])))
		}
	}()
	select {
	case <-body.ready:
		return bytes.Clone(body.head.Bytes()[min(prefixSize, body.head.Len()):])
	case <-time.After(time.Millisecond):
		return nil
	}
}

type peekedBody struct {
	io.ReadCloser
	ready chan struct{} // closed when head is set
	head  bytes.Buffer
}

func (b *peekedBody) Read(p []byte) (int, error) {
	<-b.ready
	if b.head.Len() > 0 {
		return b.head.Read(p)
	}
	return b.ReadCloser.Read(p)
}

// A refusingConn lets a handler refuse its stream. net/http resets the stream of a handler
// that aborts with INTERNAL_ERROR, and this changes that code to REFUSED_STREAM.
type refusingConn struct {
	net.Conn
	refusals atomic.Int64

	header []byte // of the frame that is being written
	left   int    // bytes of its payload
}

// Of HTTP/2's frames, in RFC 9113.
const (
	frameHeaderSize   = 9
	typeRSTStream     = 3
	codeInternalError = 2
	codeRefusedStream = 7
)

func (c *refusingConn) Write(p []byte) (int, error) {
	p = bytes.Clone(p)
	for i, b := range p {
		if c.left == 0 && len(c.header) == frameHeaderSize {
			c.header = c.header[:0]
		}
		if len(c.header) < frameHeaderSize {
			c.header = append(c.header, b)
			if len(c.header) == frameHeaderSize {
				c.left = int(binary.BigEndian.Uint32(c.header) >> 8)
			}
			continue
		}
		c.left--
		if c.left == 0 && c.header[3] == typeRSTStream && b == codeInternalError && c.refusals.Load() > 0 {
			c.refusals.Add(-1)
			p[i] = codeRefusedStream
		}
	}
	return c.Conn.Write(p)
}
