package main

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing/iotest"
)

// A lossyProxy loses every third reply, in turn before its headers and in its body.
type lossyProxy struct {
	httputil.ReverseProxy
	requests, lost atomic.Int64
}

var errLost = errors.New("the reply is lost")

func newLossyProxy(server string) *lossyProxy {
	p := new(lossyProxy)
	p.Rewrite = func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: server}) }
	p.ModifyResponse = p.lose
	p.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	p.FlushInterval, p.ErrorLog = -1, log.New(io.Discard, "", 0)
	return p
}

func (p *lossyProxy) lose(resp *http.Response) error {
	if p.requests.Add(1)%3 != 0 {
		return nil
	}
	if p.lost.Add(1)%2 == 1 {
		return errLost
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(io.LimitReader(resp.Body, 10), iotest.ErrReader(errLost)), resp.Body}
	return nil
}
