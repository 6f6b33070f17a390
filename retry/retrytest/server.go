package retrytest

import (
	"cmp"
	"context"
	"io"
	"log"
	"math"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// This file is the server's side of HTTP and gRPC: net/http's own server, on pipes.

// A pipeServer serves connections that are made in memory.
type pipeServer struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

type connKey struct{}

// startServer serves h until the run is over. A handler finds its connection under connKey.
func (r *run) startServer(h http.HandlerFunc) *pipeServer {
	p := &pipeServer{conns: make(chan net.Conn), closed: make(chan struct{})}
	p.close = sync.OnceFunc(func() { close(p.closed) })
	server := &http.Server{
		Handler: h, Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(p) }() // it ends with Close
	r.atEnd(func() { _ = server.Close() })
	return p
}

// dial returns the client's end of a connection, whose other end wrap may change.
func (p *pipeServer) dial(wrap func(net.Conn) net.Conn) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case p.conns <- wrap(server):
		return client, nil
	case <-p.closed:
		return nil, errRefused()
	}
}

func (p *pipeServer) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipeServer) Close() error   { p.close(); return nil }
func (p *pipeServer) Addr() net.Addr { return &net.UnixAddr{Name: "stage", Net: "pipe"} }

func errRefused() error {
	return &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
}

// A reply passes a handler's response on, as far as its send's effect allows.
type reply struct {
	to     http.ResponseWriter
	header http.Header
	run    *run
	send   *send

	isHidden bool // not even the headers pass
	left     int  // how many more bytes of the body do
	hasBegun bool
	endSoon  func()
}

// handle has h handle s. It returns once h has, or has begun a stream of which no more is to pass.
func (r *run) handle(h http.Handler, s *send, w http.ResponseWriter, req *http.Request) {
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	rep := &reply{to: w, header: w.Header(), run: r, send: s, left: math.MaxInt}
	rep.endSoon = sync.OnceFunc(func() { time.AfterFunc(time.Millisecond, cancel) })
	switch s.effect {
	case lost, gatewayTimeout:
		rep.isHidden = true
		rep.header = http.Header{}
		rep.left = 0
	case cut:
		rep.left = r.target.sample.replySize / 2
	}
	r.update(func() {
		s.handled = true
		s.applied = true
	})
	defer func() {
		if p := recover(); p != nil {
			if p != http.ErrAbortHandler {
				where := describePanic(p)
				r.update(func() { r.panicked = cmp.Or(r.panicked, "in the handler: "+where) })
			}
			panic(http.ErrAbortHandler)
		}
	}()
	h.ServeHTTP(rep, req.WithContext(ctx))
	rep.WriteHeader(http.StatusOK)
	if code, err := strconv.Atoi(rep.header.Get("Grpc-Status")); err == nil && ctx.Err() == nil {
		r.update(func() {
			s.status = code
			s.applied = code == 0
		})
	}
}

func (r *reply) Header() http.Header { return r.header }

func (r *reply) WriteHeader(status int) {
	if r.hasBegun {
		return
	}
	r.hasBegun = status >= http.StatusOK
	if r.hasBegun && r.send.protocol == overHTTP {
		r.run.update(func() {
			r.send.status = status
			r.send.applied = status < http.StatusBadRequest &&
				status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect
		})
	}
	if !r.isHidden {
		r.to.WriteHeader(status)
	}
}

func (r *reply) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	r.run.update(func() { r.send.replySize += len(p) })
	passed := p[:min(len(p), r.left)]
	r.left -= len(passed)
	if len(passed) > 0 {
		if n, err := r.to.Write(passed); err != nil {
			return n, err
		}
	}
	return len(p), nil
}

// Flush shows that the handler may be streaming, and so may never return by itself.
func (r *reply) Flush() {
	r.WriteHeader(http.StatusOK)
	if !r.isHidden {
		_ = http.NewResponseController(r.to).Flush() // the client may have gone
	}
	if r.left == 0 {
		r.endSoon()
	}
}
