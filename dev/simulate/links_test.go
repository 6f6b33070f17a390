//go:build simulate

package simulate

import (
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/hashicorp/go-retryablehttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

const latency = time.Millisecond // of a request's way to its server

// An endpoint is what a server does for a request, or a client's call of that.
type endpoint func(context.Context) error

// A link starts a server for each replica, and returns one process's call of them.
type link func(t *testing.T, s setup, replicas ...endpoint) endpoint

// A setup is how every client and server of a scenario differs from the defaults.
type setup struct {
	policy       retry.Policy
	retryAfter   string // on each failure, over HTTP
	noMiddleware bool
	unheard      bool // a server does not hear that its caller has gone
}

// dice are seeded, and any goroutine may roll them.
type dice struct {
	mu   sync.Mutex
	rand *rand.Rand
}

func newDice() *dice { return &dice{rand: rand.New(rand.NewPCG(1, 2))} }

func (d *dice) roll(sides int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.rand.IntN(sides)
}

// callKey finds what a scenario keeps for one call. It crosses the HTTP network.
type callKey struct{}

// pathKey finds the path that an HTTP call is to ask for, and on its server the one that it has.
type pathKey struct{}

// plainLoop is a client with no adapter, in a loop that has a Host.
func plainLoop(_ *testing.T, s setup, replicas ...endpoint) endpoint {
	s.policy.Host = new(retry.Host)
	return func(ctx context.Context) error {
		return retry.Run(ctx, s.policy, func(ctx context.Context) error {
			time.Sleep(latency)
			return replicas[0](ctx)
		})
	}
}

// A network is function calls, which only the end of a context crosses.
type network struct {
	setup
	servers []http.Handler
	dice    *dice
}

func (n network) RoundTrip(r *http.Request) (*http.Response, error) {
	time.Sleep(latency)
	server := n.servers[n.dice.roll(len(n.servers))]
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), callKey{}, r.Context().Value(callKey{})))
	answered := make(chan *http.Response, 1)
	go func() {
		defer cancel()
		w := httptest.NewRecorder()
		server.ServeHTTP(w, r.WithContext(ctx))
		answered <- &http.Response{StatusCode: w.Code, Header: w.Header(), Body: http.NoBody, Request: r}
	}()
	select {
	case resp := <-answered:
		return resp, nil
	case <-r.Context().Done():
		if !n.unheard {
			cancel()
		}
		return nil, r.Context().Err()
	}
}

// overHTTP returns a link whose client is what wrap makes of the network.
func overHTTP(wrap func(http.RoundTripper, retry.Policy) http.RoundTripper) link {
	return func(_ *testing.T, s setup, replicas ...endpoint) endpoint {
		n := network{setup: s, dice: newDice()}
		for _, work := range replicas {
			var h http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if work(context.WithValue(r.Context(), pathKey{}, r.URL.Path)) == nil {
					return
				}
				if s.retryAfter != "" {
					w.Header().Set("Retry-After", s.retryAfter)
				}
				w.WriteHeader(http.StatusServiceUnavailable)
			})
			if !s.noMiddleware {
				h = retryhttp.Middleware(h)
			}
			n.servers = append(n.servers, h)
		}
		client := wrap(n, s.policy)
		return func(ctx context.Context) error {
			path, _ := ctx.Value(pathKey{}).(string)
			get := &http.Request{Method: http.MethodGet, URL: &url.URL{Scheme: "http", Host: "service.invalid", Path: path}}
			resp, err := client.RoundTrip(get.WithContext(ctx))
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			return retryhttp.CheckStatus(resp)
		}
	}
}

var (
	transport = overHTTP(func(base http.RoundTripper, p retry.Policy) http.RoundTripper {
		return &retryhttp.Transport{Base: base, Policy: p}
	})
	budgetedTransport = overHTTP(func(base http.RoundTripper, p retry.Policy) http.RoundTripper {
		p.Budget = new(retry.Budget)
		return &retryhttp.Transport{Base: base, Policy: p}
	})
	retryableClient = overHTTP(func(base http.RoundTripper, p retry.Policy) http.RoundTripper {
		client := retryablehttp.NewClient()
		client.HTTPClient = &http.Client{Transport: base, Timeout: p.AttemptTimeout}
		client.Logger = nil
		return &retryablehttp.RoundTripper{Client: client}
	})
	failsafeClient = overHTTP(func(base http.RoundTripper, p retry.Policy) http.RoundTripper {
		timed := doer{&http.Client{Transport: base, Timeout: p.AttemptTimeout}}
		return failsafehttp.NewRoundTripper(timed, failsafehttp.NewRetryPolicyBuilder().Build())
	})
)

type doer struct{ *http.Client }

func (d doer) RoundTrip(r *http.Request) (*http.Response, error) { return d.Do(r) }

// interceptors is real gRPC, over connections in memory. Its method is declared idempotent.
func interceptors(t *testing.T, s setup, replicas ...endpoint) endpoint {
	var state resolver.State
	listeners := map[string]*bufconn.Listener{}
	for i, work := range replicas {
		addr := strconv.Itoa(i)
		state.Addresses = append(state.Addresses, resolver.Address{Addr: addr})
		listeners[addr] = serveGRPC(t, work)
	}
	addresses := manual.NewBuilderWithScheme("simulated")
	addresses.InitialState(state)
	conn, err := grpc.NewClient("simulated:///service", grpc.WithResolvers(addresses),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`),
		grpc.WithContextDialer(func(ctx context.Context, addr string) (net.Conn, error) { return listeners[addr].DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(s.policy)))
	testutil.OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return func(ctx context.Context) error {
		return conn.Invoke(ctx, "/Service/Call", new(emptypb.Empty), new(emptypb.Empty), retrygrpc.Idempotent())
	}
}

func serveGRPC(t *testing.T, work endpoint) *bufconn.Listener {
	handle := func(ctx context.Context, req any) (any, error) {
		time.Sleep(latency)
		if work(ctx) != nil {
			return nil, status.Error(codes.Unavailable, "down")
		}
		return req, nil
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(retrygrpc.UnaryServerInterceptor()))
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "Service", Methods: []grpc.MethodDesc{{
		MethodName: "Call",
		Handler: func(_ any, ctx context.Context, _ func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			return intercept(ctx, new(emptypb.Empty), nil, handle)
		},
	}}}, nil)
	listener := bufconn.Listen(1 << 20)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener
}
