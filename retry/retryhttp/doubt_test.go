package retryhttp_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// A prelude is what happens to a request before the response under test.
type prelude struct {
	handlers []http.HandlerFunc
	refused  bool // the first dial is
	doubt    bool
}

var preludes = map[string]prelude{
	"nothing":           {nil, false, false},
	"a refused dial":    {nil, true, false},
	"a 429":             {[]http.HandlerFunc{reply(429, "")}, false, false},
	"a 503":             {[]http.HandlerFunc{busy}, false, true},
	"a lost reply":      {[]http.HandlerFunc{cut}, false, true},
	"a 504, then a 429": {[]http.HandlerFunc{reply(504, ""), reply(429, "")}, false, true},
}

func (pr prelude) serve(t *testing.T, p protocol, then ...http.HandlerFunc) *server {
	s := p.serve(t, append(pr.handlers[:len(pr.handlers):len(pr.handlers)], then...)...)
	if pr.refused {
		s.refuseWhen(t, once())
	}
	return s
}

func TestAKeyed409IsRetriedOnlyAfterADoubt(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		for name, pr := range preludes {
			s := pr.serve(t, p, reply(409, ""), ok)
			got, err := fetch(s.transport, keyed(s.post(t)))
			testutil.OK(t, err)
			testutil.Equal(t, "after "+name, got.Status, map[bool]int{true: 200, false: 409}[pr.doubt])
		}
	})
}

func TestWhatA409sHeadersSay(t *testing.T) {
	for name, tc := range map[string]struct {
		headers []string
		key     []string
		running bool
	}{
		"Retry-After":       {[]string{"Retry-After", "0"}, []string{"1"}, true},
		"milliseconds":      {[]string{"Retry-After-Ms", "1"}, []string{"1"}, true},
		"should retry":      {[]string{"X-Should-Retry", "True"}, []string{"1"}, true},
		"Stripe's":          {[]string{"Stripe-Should-Retry", "true"}, []string{"1"}, true},
		"should not":        {[]string{"Retry-After", "0", "X-Should-Retry", "false"}, []string{"1"}, false},
		"no key is sent":    {[]string{"Retry-After", "0"}, nil, false},
		"no header, no say": {nil, []string{"1"}, false},
	} {
		s := protocol(1).serve(t, reply(409, "", tc.headers...))
		req := s.get(t)
		req.Method, req.Header["Idempotency-Key"] = http.MethodPut, tc.key
		for _, rt := range []http.RoundTripper{s.transport, s.base} {
			resp, err := rt.RoundTrip(req)
			testutil.OK(t, err)
			testutil.OK(t, resp.Body.Close())
			err = retryhttp.CheckStatus(resp)
			testutil.Judges(t, name+": Transient", retryhttp.Transient, err, tc.running)
			testutil.Judges(t, name+": GaveUp", retry.GaveUp, err, tc.running && rt != s.base)
		}
	}
}

func TestTheCallerLearnsThatA409FollowedADoubt(t *testing.T) {
	for gaveUp, retries := range map[bool]retry.Matcher{true: nil, false: retryhttp.Status(503)} {
		s := protocol(1).serve(t, busy, reply(409, "running"))
		s.transport.Policy.If = retries
		resp, err := s.transport.RoundTrip(keyed(s.post(t)))
		testutil.OK(t, err)
		testutil.OK(t, resp.Body.Close())
		err = retryhttp.CheckStatus(resp)
		testutil.Judges(t, "Status(409)", retryhttp.Status(409), err, true)
		testutil.Judges(t, "Transient", retryhttp.Transient, err, true)
		testutil.Judges(t, "GaveUp", retry.GaveUp, err, gaveUp)
	}
}

func TestA412ToAWriteIsAnUnknownOutcomeOnlyAfterADoubt(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		for name, pr := range preludes {
			for _, method := range []string{http.MethodPut, http.MethodGet} {
				s := pr.serve(t, p, reply(412, "stale"), ok)
				got, err := fetch(s.transport, request(t, method, s.URL, strings.NewReader("x")))
				unknown := pr.doubt && method == http.MethodPut
				if errors.Is(err, retry.ErrOutcomeUnknown) != unknown || retryhttp.Status(412)(err) != unknown || (got == answer{412, "stale"}) == unknown {
					t.Errorf("a %s after %s: %v, %v", method, name, got, err)
				}
			}
		}
	})
}

func TestNetHTTPsOwnReplayOnAWarmConnectionIsADoubt(t *testing.T) {
	for _, status := range []int{409, 412} {
		s := protocol(1).serve(t, ok, cut, reply(status, ""), ok)
		s.expect(t, s.get(t), isOK, 1)
		rec := testutil.Record(&s.transport.Policy)

		got, err := fetch(s.transport, keyed(s.post(t)))

		if status == 409 {
			testutil.Equal(t, "answer", got, isOK)
			testutil.Equal(t, "retries that were ours", len(rec.Retries), 1)
		} else {
			testutil.Matches(t, err, retry.ErrOutcomeUnknown)
			testutil.Equal(t, "retries that were ours", len(rec.Retries), 0)
		}
	}
}
