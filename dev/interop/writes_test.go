package interop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

const (
	writeCount = 120
	patience   = 200 * time.Millisecond // how long a client waits for a stalled reply
)

// A till counts how often each write has been applied.
type till [writeCount]atomic.Int64

func (till *till) apply(id string) {
	if n, err := strconv.Atoi(id); err == nil {
		till[n].Add(1)
	}
}

func speaking(http2 bool) *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!http2)
	protocols.SetUnencryptedHTTP2(http2)
	return protocols
}

type clientConnKey struct{}

// faultyProxy passes requests on to addr. What it does to each depends on its write
// and on how often that has come.
func faultyProxy(t *testing.T, addr string, http2 bool) (proxy *httptest.Server) {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: addr})
	upstream := &http.Transport{Protocols: speaking(http2)}
	forward.Transport = upstream
	forward.ErrorLog = log.New(io.Discard, "", 0)
	var arrivals till
	proxy = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(r.Header.Get("Write-Id"))
		dice := rand.New(rand.NewPCG(uint64(id), uint64(arrivals[id].Add(1))))
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		if dice.IntN(2) == 0 {
			forward.ServeHTTP(w, r)
			return
		}
		if dice.IntN(4) > 0 {
			forward.ServeHTTP(httptest.NewRecorder(), r)
		}
		switch dice.IntN(4) {
		case 0:
			_ = r.Context().Value(clientConnKey{}).(net.Conn).Close()
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			<-r.Context().Done()
			panic(http.ErrAbortHandler)
		case 3:
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	}))
	proxy.Config.Protocols = speaking(http2)
	proxy.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, clientConnKey{}, conn)
	}
	proxy.Start()
	t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
		upstream.CloseIdleConnections()
	})
	return proxy
}

type writer func(ctx context.Context, id string) error

var quickly = retry.Policy{Backoff: retry.Constant(time.Millisecond), AttemptTimeout: patience}

func httpWriter(t *testing.T, till *till, http2, plain bool) writer {
	origin := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		till.apply(r.Header.Get("Write-Id"))
		_, _ = io.WriteString(w, "paid")
	}))
	origin.Config.Protocols = speaking(http2)
	origin.Start()
	t.Cleanup(origin.Close)
	proxy := faultyProxy(t, origin.Listener.Addr().String(), http2)
	client := &http.Client{Transport: &http.Transport{Protocols: speaking(http2)}, Timeout: patience}
	if !plain {
		client = &http.Client{Transport: &retryhttp.Transport{Base: client.Transport, Policy: quickly}}
	}
	return func(ctx context.Context, id string) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, proxy.URL, strings.NewReader("pay"))
		if err != nil {
			return err
		}
		req.Header.Set("Write-Id", id)
		resp, err := client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if !plain { // nothing shows that a plain client's cut body is a write's
			_, err = io.ReadAll(resp.Body)
		}
		return errors.Join(err, retryhttp.CheckStatus(resp))
	}
}

func grpcWriter(t *testing.T, till *till) writer {
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		till.apply(metadata.ValueFromIncomingContext(stream.Context(), "write-id")[0])
		return errors.Join(stream.RecvMsg(new(emptypb.Empty)), stream.SendMsg(new(emptypb.Empty)))
	}))
	listener := testutil.Listen(t)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:///"+faultyProxy(t, listener.Addr().String(), true).Listener.Addr().String(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(quickly)))
	testutil.OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return func(ctx context.Context, id string) error {
		ctx = metadata.AppendToOutgoingContext(ctx, "write-id", id)
		return conn.Invoke(ctx, "/shop.Shop/Pay", new(emptypb.Empty), new(emptypb.Empty))
	}
}

func inLoops(depth int, write writer) writer {
	if depth == 0 {
		return write
	}
	return inLoops(depth-1, func(ctx context.Context, id string) error {
		return retry.Run(ctx, retry.Policy{Backoff: quickly.Backoff}, func(ctx context.Context) error { return write(ctx, id) })
	})
}

func TestNoWriteThroughAFaultyProxyIsAppliedTwiceOrPlainlyRefused(t *testing.T) {
	for name, newWriter := range map[string]func(*testing.T, *till) writer{
		"HTTP1":             func(t *testing.T, till *till) writer { return httpWriter(t, till, false, false) },
		"HTTP2":             func(t *testing.T, till *till) writer { return httpWriter(t, till, true, false) },
		"HTTP1, plain":      func(t *testing.T, till *till) writer { return httpWriter(t, till, false, true) },
		"HTTP2, plain":      func(t *testing.T, till *till) writer { return httpWriter(t, till, true, true) },
		"gRPC, as it comes": grpcWriter,
	} {
		for loops := range 3 {
			if loops == 0 && strings.HasSuffix(name, "plain") {
				continue // retrykit has no part in it
			}
			t.Run(fmt.Sprint(name, " in ", loops, " loops"), func(t *testing.T) {
				t.Parallel()
				var applied till
				checkWrites(t, &applied, inLoops(loops, newWriter(t, &applied)), loops > 0)
			})
		}
	}
}

func checkWrites(t *testing.T, applied *till, write writer, inALoop bool) {
	const workers = 4
	var errs [writeCount]error
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			for id := worker; id < writeCount; id += workers {
				errs[id] = write(t.Context(), strconv.Itoa(id))
			}
		})
	}
	wg.Wait()

	succeeded, lostReplies := 0, 0
	for id, err := range errs {
		times := applied[id].Load()
		// With no loop, a Transport's caller gets the 504 or the cut body itself.
		seesIt := retryhttp.Status(502, 504)(err) || strings.Contains(fmt.Sprint(err), "may have been sent")
		inDoubt := errors.Is(err, retry.ErrOutcomeUnknown) || (!inALoop && seesIt)
		switch {
		case err == nil && times == 1:
			succeeded++
		case err != nil && times == 1 && inDoubt:
			lostReplies++
		case err == nil || times > 0:
			t.Errorf("write %d was applied %d times, and gave %v", id, times, err)
		}
	}
	if succeeded == 0 || lostReplies == 0 {
		t.Errorf("%d writes succeeded and %d lost their replies, which tests too little", succeeded, lostReplies)
	}
}
