package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// fetchingToken is a Base that first POSTs to tokenURL through client, under the request's context.
func fetchingToken(t *testing.T, client *http.Client, tokenURL string, next http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := client.Do(request(t, http.MethodPost, tokenURL, nil).WithContext(req.Context()))
		if err != nil {
			return nil, fmt.Errorf("no token: %w", err)
		}
		_ = resp.Body.Close()
		return next.RoundTrip(req)
	})
}

func TestARequestForATokenIsNoWriteOfTheCall(t *testing.T) {
	for _, tokenViaTransport := range []bool{false, true} {
		for _, belowTransport := range []bool{false, true} {
			tokens, api := protocol(1).serve(t, cut, ok), protocol(1).serve(t, busy, ok)
			tokenClient := tokens.Client()
			if tokenViaTransport {
				tokenClient = &http.Client{Transport: tokens.transport}
			}
			client := &http.Client{Transport: fetchingToken(t, tokenClient, tokens.URL+"/token", api.base)}
			if belowTransport {
				client.Transport = &retryhttp.Transport{Base: client.Transport, Policy: retry.Policy{Attempts: 1}}
			}
			get := sending(client, func() *http.Request { return api.get(t) })
			err := retry.Run(t.Context(), threeAtOnce, func(ctx context.Context) error {
				if !belowTransport { // where only the error can show whose request it was
					ctx = t.Context()
				}
				return get(ctx)
			})
			testutil.Equal(t, fmt.Sprint("the error, with ", tokenViaTransport, belowTransport), err, nil)
		}
	}
}

func TestAWriteIsRetriedIfOnlyItsTokensRequestWasSent(t *testing.T) {
	tokens, api := protocol(1).serve(t, cut, ok), protocol(1).serve(t, ok)
	api.refuseWhen(t, once())
	api.transport.Base = fetchingToken(t, tokens.Client(), tokens.URL+"/token", api.base)
	api.expect(t, request(t, http.MethodPost, api.URL+"/charges", nil), isOK, 1)
	testutil.Equal(t, "requests for a token", tokens.requests.Load(), 3)
}

func following(s *server) http.RoundTripper { return roundTripFunc(s.Client().Do) }

func TestADeleteThatIsSentOnceGetsIts404(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		s := p.serve(t, ok, reply(404, ""))
		s.transport.Base = fetchingToken(t, s.Client(), s.URL+"/token", s.base)
		s.expect(t, request(t, http.MethodDelete, s.URL, nil), answer{Status: 404}, 2)

		s = p.serve(t, reply(307, "", "Location", "/moved"), reply(404, ""))
		s.transport.Base = following(s)
		s.expect(t, request(t, http.MethodDelete, s.URL, nil), answer{Status: 404}, 2)
	})
}

func TestAWriteThatBaseFollowsWithAGetWasApplied(t *testing.T) {
	for name, redirect := range map[string]http.HandlerFunc{
		"a 404":          seeOther(reply(404, "")),
		"a 429":          seeOther(reply(429, "")),
		"a cut":          seeOther(cut),
		"a refused dial": reply(303, "", "Location", "http://"+testutil.RefusingAddr(t)+"/receipt"),
	} {
		var sent counter
		s := protocol(1).serve(t, counting(&sent, redirect))
		s.transport.Base = following(s)
		post := sending(&http.Client{Transport: s.transport}, func() *http.Request { return request(t, http.MethodPost, s.URL+"/pay", nil) })
		err := retry.Run(t.Context(), threeAtOnce, func(ctx context.Context) error { return errors.New(post(ctx).Error()) })
		testutil.Matches(t, err, retry.ErrOutcomeUnknown)
		testutil.Equal(t, "POSTs before "+name, sent.of("/pay"), 1)
	}
}

func TestATransportMayBeTheDefault(t *testing.T) {
	stock := http.DefaultTransport
	defer func() { http.DefaultTransport = stock }()
	ours := func() *retryhttp.Transport { return &retryhttp.Transport{Policy: threeAtOnce} }
	for name, usual := range map[string]http.RoundTripper{"as it is": ours(), "wrapped": roundTripFunc(ours().RoundTrip)} {
		http.DefaultTransport = usual
		s := protocol(1).serve(t, busy)
		got, err := fetch(nil, s.get(t))
		testutil.OK(t, err)
		testutil.Equal(t, "status and requests, "+name, []int{got.Status, int(s.requests.Load())}, []int{503, 3})
		http.DefaultClient.CloseIdleConnections()
	}
}
