package interop

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"golang.org/x/oauth2"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// flaky answers 429 twice and then echoes. It drops any request for /drop.
type flaky struct {
	*httptest.Server
	mu      sync.Mutex
	headers []http.Header
}

func newFlaky(t *testing.T, http2 bool) *flaky {
	f := new(flaky)
	f.Server = httptest.NewUnstartedServer(f)
	if f.EnableHTTP2 = http2; http2 {
		f.StartTLS()
	} else {
		f.Start()
	}
	t.Cleanup(f.Close)
	return f
}

func (f *flaky) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	f.mu.Lock()
	defer f.mu.Unlock()
	switch f.headers = append(f.headers, r.Header); {
	case r.URL.Path == "/drop":
		panic(http.ErrAbortHandler)
	case len(f.headers) < 3:
		w.WriteHeader(http.StatusTooManyRequests)
	default:
		_, _ = w.Write(body)
	}
}

// distinct returns how many different values of a header have arrived.
func (f *flaky) distinct(t *testing.T, name string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	values := map[string]bool{}
	for _, header := range f.headers {
		testutil.Equal(t, name+" values in one request", len(header.Values(name)), 1)
		values[header.Get(name)] = true
	}
	return len(values)
}

type middleware func(http.RoundTripper) http.RoundTripper

func retrying(base http.RoundTripper) http.RoundTripper {
	return &retryhttp.Transport{Base: base, Policy: retry.Policy{Backoff: retry.Constant(0), AttemptTimeout: time.Minute}}
}

// inBothOrders puts other below our transport, where it sees every attempt, and
// above, where it sees one request. check gets the number that it should see.
func inBothOrders(t *testing.T, fresh func() middleware, check func(t *testing.T, f *flaky, seen int)) {
	for _, http2 := range []bool{false, true} {
		for order, seen := range map[string]int{"below": 3, "above": 1} {
			t.Run(fmt.Sprint(order, " with HTTP2 ", http2), func(t *testing.T) {
				f, other := newFlaky(t, http2), fresh()
				client := &http.Client{Transport: retrying(other(f.Client().Transport))}
				if order == "above" {
					client.Transport = other(retrying(f.Client().Transport))
				}

				resp, err := client.Post(f.URL, "text/plain", strings.NewReader("order"))
				testutil.OK(t, err)
				body, err := io.ReadAll(resp.Body)
				testutil.OK(t, err)
				testutil.OK(t, resp.Body.Close())
				testutil.Equal(t, "echo", string(body), "order")
				check(t, f, seen)

				_, err = client.Post(f.URL+"/drop", "text/plain", strings.NewReader("order"))
				testutil.Matches(t, err, retry.ErrOutcomeUnknown)

				f.Close()
				testutil.Equal(t, "requests", len(f.headers), 4)

				// The proof that a POST was never sent still gets through.
				_, err = client.Post("https://"+testutil.RefusingAddr(t), "text/plain", strings.NewReader("order"))
				testutil.Matches(t, err, retry.ErrMaxAttempts)
			})
		}
	}
}

type countingTokens struct{ issued int }

func (c *countingTokens) Token() (*oauth2.Token, error) {
	c.issued++
	return &oauth2.Token{AccessToken: fmt.Sprint(c.issued)}, nil
}

func TestWithOAuth2(t *testing.T) {
	inBothOrders(t, func() middleware {
		return func(base http.RoundTripper) http.RoundTripper {
			return &oauth2.Transport{Source: new(countingTokens), Base: base}
		}
	}, func(t *testing.T, f *flaky, seen int) {
		testutil.Equal(t, "tokens", f.distinct(t, "Authorization"), seen)
	})
}

func TestWithOtelhttp(t *testing.T) {
	var spans *tracetest.SpanRecorder
	inBothOrders(t, func() middleware {
		spans = tracetest.NewSpanRecorder()
		return func(base http.RoundTripper) http.RoundTripper {
			return otelhttp.NewTransport(base, otelhttp.WithPropagators(propagation.TraceContext{}),
				otelhttp.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
		}
	}, func(t *testing.T, f *flaky, seen int) {
		testutil.Equal(t, "spans ended", len(spans.Ended()), seen)
		testutil.Equal(t, "spans that the server heard of", f.distinct(t, "Traceparent"), seen)
	})
}
