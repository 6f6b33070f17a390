package interop

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/tmaxmax/go-sse"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func serveHandler(t *testing.T, h http.Handler) (url string) {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func getFrom(t *testing.T, url string) *http.Response {
	resp, err := http.Get(url)
	testutil.OK(t, err)
	t.Cleanup(func() { _ = resp.Body.Close() })
	return resp
}

func TestAWebSocketBehindMiddleware(t *testing.T) {
	url := serveHandler(t, retryhttp.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			t.Error(err)
			return
		}
		defer func() { _ = conn.CloseNow() }()
		kind, message, _ := conn.Read(r.Context())
		_ = conn.Write(r.Context(), kind, message)
	})))
	conn, _, err := websocket.Dial(t.Context(), url, nil)
	testutil.OK(t, err)
	defer func() { _ = conn.CloseNow() }()
	testutil.OK(t, conn.Write(t.Context(), websocket.MessageText, []byte("ping")))
	_, echo, err := conn.Read(t.Context())
	testutil.OK(t, err)
	testutil.Equal(t, "echo", string(echo), "ping")
}

func TestServerSentEventsBehindMiddlewareComeOneByOne(t *testing.T) {
	received := make(chan struct{}, 3)
	url := serveHandler(t, retryhttp.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		session, err := sse.Upgrade(w, r)
		for n := 0; n < 3 && err == nil; n++ {
			var m sse.Message
			m.AppendData(fmt.Sprint(n))
			_ = session.Send(&m)
			err = session.Flush()
			<-received
		}
	})))
	var got []string
	for event, err := range sse.Read(getFrom(t, url).Body, nil) {
		testutil.OK(t, err)
		got = append(got, event.Data)
		received <- struct{}{}
	}
	testutil.Equal(t, "events", got, []string{"0", "1", "2"})
}

// A sendfileSpy notes whether its ReadFrom was given a file, as sendfile needs.
type sendfileSpy struct {
	http.ResponseWriter
	gotFile chan bool
}

func (s sendfileSpy) ReadFrom(r io.Reader) (int64, error) {
	limited, _ := r.(*io.LimitedReader)
	_, isFile := limited.R.(*os.File)
	s.gotFile <- isFile
	return s.ResponseWriter.(io.ReaderFrom).ReadFrom(r)
}

func TestAFileServerBehindMiddlewareStillHandsOverItsFile(t *testing.T) {
	dir, content, gotFile := t.TempDir(), strings.Repeat("x", 1<<20), make(chan bool, 1)
	testutil.OK(t, os.WriteFile(filepath.Join(dir, "f"), []byte(content), 0o600))
	files := retryhttp.Middleware(http.FileServer(http.Dir(dir)))
	url := serveHandler(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { files.ServeHTTP(sendfileSpy{w, gotFile}, r) }))
	body, err := io.ReadAll(getFrom(t, url+"/f").Body)
	testutil.OK(t, err)
	testutil.Whole(t, string(body), content)
	if len(gotFile) != 1 || !<-gotFile {
		t.Error("the server's ReadFrom was not given the file")
	}
}

func giveUp(ctx context.Context) {
	_ = retry.Run(context.WithoutCancel(ctx), retry.Policy{Attempts: 2, Backoff: retry.Constant(0)}, testutil.Always(io.EOF).Run)
}

func TestTimeoutHandlerOnEitherSideOfMiddleware(t *testing.T) {
	fails := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		giveUp(r.Context())
		w.WriteHeader(http.StatusBadGateway)
	})
	hangs := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	timingOut := http.TimeoutHandler(hangs, time.Millisecond, "")
	for name, tc := range map[string]struct {
		handler http.Handler
		want    string
	}{
		"inside":              {retryhttp.Middleware(http.TimeoutHandler(fails, time.Hour, "")), "502 true"},
		"outside":             {http.TimeoutHandler(retryhttp.Middleware(fails), time.Hour, ""), "502 true"},
		"inside, timing out":  {retryhttp.Middleware(timingOut), "503 "},
		"outside, timing out": {http.TimeoutHandler(retryhttp.Middleware(hangs), time.Millisecond, ""), "503 "},
		"inside, after giving up": {retryhttp.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			giveUp(r.Context())
			timingOut.ServeHTTP(w, r)
		})), "503 true"},
	} {
		resp := getFrom(t, serveHandler(t, tc.handler))
		testutil.Equal(t, name, fmt.Sprint(resp.StatusCode, " ", resp.Header.Get("Retries-Exhausted")), tc.want)
	}
}

func TestOtelhttpOutsideMiddlewareSeesTheRoute(t *testing.T) {
	spans, mux := tracetest.NewSpanRecorder(), http.NewServeMux()
	mux.HandleFunc("GET /users/{id}", func(http.ResponseWriter, *http.Request) {})
	handler := retryhttp.Middleware(mux)
	getFrom(t, serveHandler(t, otelhttp.NewHandler(handler, "", otelhttp.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))))+"/users/7")
	testutil.Eventually(t, "the span has ended", func() bool { return len(spans.Ended()) == 1 })
	testutil.Equal(t, "the span's name", spans.Ended()[0].Name(), "GET /users/{id}")
}
