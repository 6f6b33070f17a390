package retryhttp_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func TestTheLogTellsWhatWasRetriedAndHowItEnded(t *testing.T) {
	for name, tc := range map[string]struct {
		method   string
		handlers []http.HandlerFunc
		levels   string
		last     string
	}{
		"503, 503, 200":      {http.MethodGet, []http.HandlerFunc{busy, busy, ok}, "INFO INFO INFO", "msg=succeeded"},
		"503, 503, 404":      {http.MethodGet, []http.HandlerFunc{busy, busy, reply(404, "")}, "INFO INFO INFO", "HTTP 404"},
		"a POST that is cut": {http.MethodPost, []http.HandlerFunc{cut}, "WARN", "outcome unknown"},
		"a POST's 504":       {http.MethodPost, []http.HandlerFunc{reply(504, "")}, "WARN", "not idempotent"},
		"a POST's 400":       {http.MethodPost, []http.HandlerFunc{reply(400, "")}, "DEBUG", "HTTP 400"},
	} {
		s := protocol(1).serve(t, tc.handlers...)
		rec := testutil.Record(&s.transport.Policy)
		host := s.Listener.Addr().String()
		_, _ = fetch(s.transport, request(t, tc.method, "http://ann:SECRET@"+host+"/SECRET?SECRET", nil))

		testutil.Equal(t, name, strings.Join(rec.Levels(), " "), tc.levels)
		lines := rec.Lines()
		testutil.Contains(t, name, lines[len(lines)-1], tc.last)
		for _, line := range lines {
			testutil.Contains(t, name, line, "method="+tc.method, "host="+host, "elapsed=")
			if strings.Contains(line, "SECRET") {
				t.Errorf("%s: %s", name, line)
			}
		}
	}
}

func TestCheckStatusSaysThatTheTransportGaveUp(t *testing.T) {
	s := protocol(1).serve(t, busy)
	resp, err := s.transport.RoundTrip(s.get(t))
	testutil.OK(t, err)
	defer resp.Body.Close()
	testutil.Says(t, retryhttp.CheckStatus(resp), "HTTP 503 Service Unavailable", "4 attempts", "attempt limit")
}

func TestAHeldCallWarnsWhenTheOutageLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := new(outage)
		o.status.Store(503)
		p := retry.Policy{Attempts: 1000, Backoff: retry.Constant(time.Second)}
		o.transport = &retryhttp.Transport{Policy: p, Base: roundTripFunc(o.answer)}
		rec := testutil.Record(&o.transport.Policy)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(90*time.Second, cancel)
		go func() {
			time.Sleep(10 * time.Second)
			_, _ = fetch(o.transport, o.get(t, "/").WithContext(ctx))
		}()
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			_, _ = fetch(o.transport, request(t, http.MethodPost, downURL+"/other", nil))
		}
		synctest.Wait()
		testutil.Equal(t, "warnings", strings.Count(rec.Log(), `level=WARN msg="holding retries" method=GET`), 1)
	})
}

func TestAPasswordThatLooksLikeAPortIsNotLoggedAsTheHost(t *testing.T) {
	transport := &retryhttp.Transport{Base: roundTripFunc(func(*http.Request) (*http.Response, error) { return textResponse(200, ""), nil })}
	rec := testutil.Record(&transport.Policy)
	_, err := fetch(transport, request(t, http.MethodGet, "http://ann:1234#5678@host.invalid", nil))
	testutil.OK(t, err)
	testutil.Contains(t, "log", rec.Log(), "host=... ")
}
