package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func TestOnlyATransportsOwnWordShowsThatAPOSTIsSafe(t *testing.T) {
	for _, limit := range []time.Duration{0, timeout} {
		s := protocol(1).serve(t, map[bool]http.HandlerFunc{true: cut, false: hang}[limit == 0])
		attempts := 0
		client := &http.Client{Timeout: limit, Transport: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			attempts++
			return retry.DoValue(req.Context(), retry.Policy{Attempts: 1}, func(context.Context) (*http.Response, error) { return s.base.RoundTrip(req) })
		})}
		err := retry.Run(t.Context(), threeAtOnce, sending(client, func() *http.Request { return s.post(t) }))
		testutil.Matches(t, err, retry.ErrOutcomeUnknown)
		testutil.Equal(t, "attempts", attempts, 1)
	}
}

func TestAWriteThatLacksItsAttemptsContextStillStopsTheLoopByItsError(t *testing.T) {
	for _, fault := range []http.HandlerFunc{reply(504, ""), cutInBody, cut} {
		s := protocol(1).serve(t, fault)
		post := sending(&http.Client{Transport: s.transport}, func() *http.Request { return s.post(t) })
		_, err := retry.Do(t.Context(), threeAtOnce, func(context.Context, int) (int, bool, error) { return 0, true, post(t.Context()) })
		testutil.Matches(t, err, retry.ErrOutcomeUnknown)
		testutil.Equal(t, "requests", s.requests.Load(), 1)
	}
}

func TestWhichStatusesAreNoted(t *testing.T) {
	for status, noted := range map[int]bool{
		200: true, 202: true, 301: true, 303: true, 408: true, 500: true, 501: true,
		307: false, 308: false, 400: false, 404: false, 409: false, 429: false,
	} {
		s := protocol(1).serve(t, reply(status, ""))
		s.transport.Policy.Attempts = 1
		err := retry.Run(t.Context(), threeAtOnce, func(ctx context.Context) error {
			resp, err := s.transport.RoundTrip(request(t, http.MethodPost, s.URL+"/pay?secret=1", nil).WithContext(ctx))
			testutil.OK(t, err)
			return errors.Join(resp.Body.Close(), io.ErrNoProgress)
		})
		testutil.Judges(t, fmt.Sprint("unknown after ", status), retry.Is(retry.ErrOutcomeUnknown), err, noted)
		testutil.Judges(t, "GaveUp", retry.GaveUp, err, !noted)
		if noted {
			testutil.Says(t, err, "POST "+s.URL+"/pay may have")
		}
	}
}

func TestEverySafeMethodIsIdempotent(t *testing.T) {
	for method, sends := range map[string]int64{"PROPFIND": 4, "QUERY": 4, "REPORT": 4, "SEARCH": 4, "LOCK": 1, "PATCH": 1} {
		s := protocol(1).serve(t, busy)
		s.expect(t, request(t, method, s.URL, strings.NewReader("x")), answer{503, "busy"}, sends)
	}
}

func TestAPOSTThatCannotBeSentWasNotApplied(t *testing.T) {
	s := protocol(1).serve(t, ok)
	for name, spoil := range map[string]func(*http.Request){
		"invalid header field value": func(r *http.Request) { r.Header.Set("Note", "a\nb") },
		"invalid header field name":  func(r *http.Request) { r.Header.Set("a b", "c") },
		"no Host":                    func(r *http.Request) { r.URL.Host = "" },
		"unsupported protocol":       func(r *http.Request) { r.URL.Scheme = "htp" },
	} {
		for _, client := range []*http.Client{s.Client(), {Transport: s.transport}} {
			err := retry.Run(t.Context(), threeAtOnce, sending(client, func() *http.Request { req := s.post(t); spoil(req); return req }))
			testutil.Says(t, err, name)
			testutil.Misses(t, err, retry.ErrOutcomeUnknown)
		}
	}
}

func TestTheErrorOfACutPOSTNamesARemedyThatWorks(t *testing.T) {
	s := protocol(1).serve(t, cut)
	s.transport.Policy.Idempotent = true // which is ignored
	_, err := fetch(s.transport, s.post(t))
	testutil.Says(t, err, "Transport.Idempotent")

	s.transport.Idempotent = func(*http.Request) bool { return false }
	_, err = fetch(s.transport, keyed(s.post(t)))
	testutil.Says(t, err, "Transport.Idempotent")
	testutil.Equal(t, "it asks for the key that was sent", strings.Contains(err.Error(), "Idempotency-Key"), false)
	testutil.Equal(t, "requests", s.requests.Load(), 2)
}

func TestAKeyedWriteKeepsItsDoubtAndIsRetriedAllTheSame(t *testing.T) {
	const refused = 0
	for status, unknown := range map[int]bool{
		refused: true, 401: true, 403: true, 408: true, 409: true, 429: true, 503: true, 400: false, 402: false, 422: false,
	} {
		start := func() func(context.Context) error {
			s := protocol(1).serve(t, cut, reply(status, ""))
			s.refuseWhen(t, func() bool { return status == refused && s.requests.Load() > 0 })
			return sending(&http.Client{Transport: s.transport}, func() *http.Request { return keyed(s.post(t)) })
		}
		err := start()(t.Context())
		testutil.Judges(t, fmt.Sprint("unknown after ", status), retry.Is(retry.ErrOutcomeUnknown), err, unknown)
		testutil.Judges(t, "Transient", retryhttp.Transient, err, unknown && status != 401 && status != 403)
		_, again := retry.Policy{}.Next(1, err)
		testutil.Equal(t, "a queue delivers it again", again, true)

		post := start()
		err = retry.Run(t.Context(), threeAtOnce, func(ctx context.Context) error { return errors.New(post(ctx).Error()) })
		testutil.Matches(t, err, retry.ErrMaxAttempts)
		testutil.Judges(t, fmt.Sprint("unknown in a loop, after ", status), retry.Is(retry.ErrOutcomeUnknown), err, unknown)
	}
}

func TestAKeyedWriteThatWasNeverAppliedLeavesNoDoubt(t *testing.T) {
	s := protocol(1).serve(t, reply(429, ""))
	s.refuseWhen(t, once())
	post := sending(&http.Client{Transport: s.transport}, func() *http.Request { return keyed(s.post(t)) })
	testutil.Misses(t, retry.Run(t.Context(), threeAtOnce, post), retry.ErrOutcomeUnknown)
}

func TestAResponseThatALoopReturnsIsReadableUntilItIsClosed(t *testing.T) {
	content := strings.Repeat("x", 1<<20)
	s := protocol(1).serve(t, reply(200, content))
	p := retry.Policy{AttemptTimeout: time.Minute}
	var attempt context.Context
	get := func(ctx context.Context) (*http.Response, error) {
		attempt = ctx
		return s.Client().Do(s.get(t).WithContext(ctx))
	}
	for _, call := range []func() (*http.Response, error){
		func() (*http.Response, error) { return retry.DoValue(t.Context(), p, get) },
		func() (*http.Response, error) {
			return retry.Until(t.Context(), p, func(*http.Response) bool { return true }, get)
		},
		func() (*http.Response, error) {
			return retry.Do(t.Context(), p, func(ctx context.Context, _ int) (*http.Response, bool, error) {
				resp, err := get(ctx)
				return resp, true, err
			})
		},
	} {
		resp, err := call()
		testutil.OK(t, err)
		body, err := io.ReadAll(resp.Body)
		testutil.OK(t, errors.Join(err, resp.Body.Close()))
		testutil.Whole(t, string(body), content)
		testutil.Matches(t, attempt.Err(), context.Canceled)
		_, hasDeadline := attempt.Deadline()
		testutil.Equal(t, "the attempt has a deadline", hasDeadline, true)
	}
}

func TestAResponsesContextOutlastsTheAttemptsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts []context.Context
		resp, err := retry.DoValue(t.Context(), retry.Policy{AttemptTimeout: time.Second}, func(ctx context.Context) (*http.Response, error) {
			if attempts = append(attempts, ctx); len(attempts) == 1 {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return &http.Response{Body: io.NopCloser(strings.NewReader(""))}, nil
		})
		testutil.OK(t, err)
		time.Sleep(time.Hour)
		testutil.Equal(t, "how the attempts' contexts stand", []error{attempts[0].Err(), attempts[1].Err()}, []error{context.DeadlineExceeded, nil})
		testutil.OK(t, resp.Body.Close())
	})
}
