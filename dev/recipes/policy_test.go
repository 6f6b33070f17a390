package recipes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

var errDown = errors.New("down")

func status(code int) error { return &retryhttp.StatusError{StatusCode: code} }

var apiPolicy = retry.Policy{
	Attempts:       12,
	If:             retryhttp.Transient,
	AttemptTimeout: 5 * time.Second,
	MaxRetryAfter:  time.Minute,
	Rules: []retry.Rule{
		{If: retryhttp.Status(http.StatusTooManyRequests), Attempts: 8, Backoff: retry.Exponential{Base: time.Second}},
		{If: retry.Is(retry.ErrAttemptTimeout), Attempts: 2},
	},
}

func TestThrottlingAndTimeoutsHaveTheirOwnLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := testutil.Always(errDown)
		slow.Takes = time.Minute
		for want, fn := range map[int]*testutil.Script{8: testutil.Always(status(429)), 2: slow, 12: testutil.Always(status(503))} {
			testutil.Matches(t, retry.Run(t.Context(), apiPolicy, fn.Run), retry.ErrMaxAttempts)
			testutil.Equal(t, "calls", fn.Calls(), want)
		}
	})
}

type TokenSource interface {
	Token(ctx context.Context, refresh bool) (string, error)
}

func withToken(ctx context.Context, tokens TokenSource, call func(ctx context.Context, token string) error) error {
	unauthorized := retryhttp.Status(http.StatusUnauthorized)
	policy := retry.Policy{
		If:            retry.Any(retryhttp.Transient, unauthorized),
		Rules:         []retry.Rule{{If: unauthorized, Attempts: 2, Backoff: retry.Constant(0)}},
		MaxRetryAfter: time.Minute,
	}
	stale := false
	return retry.Run(ctx, policy, func(ctx context.Context) error {
		token, err := tokens.Token(ctx, stale)
		if err != nil {
			return retry.Idempotent(err) // a token may be asked for twice, although that is a POST
		}
		err = call(ctx, token)
		stale = unauthorized(err)
		return err
	})
}

type numberedTokens struct{ refreshes int }

func (n *numberedTokens) Token(_ context.Context, refresh bool) (string, error) {
	if refresh {
		n.refreshes++
	}
	return fmt.Sprint(n.refreshes), nil
}

func TestATokenIsRefreshedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var used []string
		api := testutil.Fails(status(401), status(503), status(401))
		err := withToken(t.Context(), new(numberedTokens), func(ctx context.Context, token string) error {
			used = append(used, token)
			return api.Run(ctx)
		})
		testutil.Matches(t, err, retry.ErrMaxAttempts)
		testutil.Equal(t, "tokens used", used, []string{"0", "1", "1"})
	})
}

func TestATokenIsKeptThroughALostReplyAndALongWaitIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tokens := new(numberedTokens)
		api := testutil.Fails(io.ErrUnexpectedEOF, &retryhttp.StatusError{StatusCode: 429, Header: http.Header{"Retry-After": {"86400"}}})
		testutil.Matches(t, withToken(t.Context(), tokens, func(ctx context.Context, _ string) error { return api.Run(ctx) }), retry.ErrMaxRetryAfter)
		testutil.Equal(t, "refreshes", tokens.refreshes, 0)
		testutil.Matches(t, retry.Run(t.Context(), apiPolicy, testutil.Always(retry.After(time.Hour, status(429))).Run), retry.ErrMaxRetryAfter)
	})
}

var searchPolicy = retry.Policy{Attempts: 4, Idempotent: true}

func TestASearchByPOSTIsRetried(t *testing.T) {
	var searches atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if searches.Add(1) < 3 {
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	for _, client := range []*http.Client{server.Client(), {Transport: &retryhttp.Transport{}}} {
		searches.Store(0)
		testutil.OK(t, retry.Run(t.Context(), searchPolicy, func(ctx context.Context) error {
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, nil)
			resp, err := client.Do(req)
			if err != nil {
				return err
			}
			return resp.Body.Close()
		}))
	}
}

var inventory = retry.Policy{Host: new(retry.Host)}

var neverHeld = retry.Policy{Host: &retry.Host{Throttled: retry.All()}}

func TestHoldingCanBeTurnedOff(t *testing.T) {
	for p, holds := range map[*retry.Policy]bool{&inventory: true, &neverHeld: false} {
		synctest.Test(t, func(t *testing.T) {
			var calls sync.WaitGroup
			var attempts atomic.Int64
			for range 500 {
				calls.Go(func() {
					_ = retry.Run(t.Context(), *p, func(context.Context) error { attempts.Add(1); return errDown })
				})
				time.Sleep(200 * time.Millisecond)
			}
			calls.Wait()
			testutil.Equal(t, fmt.Sprint("held, at ", attempts.Load(), " attempts"), attempts.Load() < 5000, holds)
		})
	}
}
