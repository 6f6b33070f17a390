package retrygrpc_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

const signal = "retries-exhausted"

var signalling = grpc.UnaryInterceptor(retrygrpc.UnaryServerInterceptor())

func exhausted(then handler) handler {
	return func(ctx context.Context) error {
		_ = retry.Run(ctx, retry.Policy{Attempts: 2, Backoff: retry.Constant(0)}, testutil.Always(io.EOF).Run)
		return then(ctx)
	}
}

func TestWhenTheServerAddsTheSignal(t *testing.T) {
	for name, tc := range map[string]struct {
		handle           handler
		signal, pushback []string
	}{
		"a failure":        {exhausted(unavailable), []string{"true"}, []string{"-1"}},
		"a plain error":    {exhausted(fail(io.EOF, "other", "kept")), []string{"true"}, []string{"-1"}},
		"a success":        {exhausted(ok), nil, nil},
		"an answer":        {exhausted(fail(status.Error(codes.NotFound, "no"))), nil, nil},
		"not exhausted":    {unavailable, nil, nil},
		"RetryInfo":        {exhausted(fail(withRetryInfo(t, codes.Unavailable, 0))), nil, nil},
		"its own pushback": {exhausted(fail(errDown, pushback, "5")), nil, []string{"5"}},
		"its own signal":   {exhausted(fail(errDown, signal, "false")), []string{"false"}, nil},
	} {
		var trailer metadata.MD
		_ = serveWith(t, signalling, tc.handle).dial(t, retry.Policy{Attempts: 1})(t.Context(), grpc.Trailer(&trailer))
		testutil.Equal(t, name, [][]string{trailer[signal], trailer[pushback]}, [][]string{tc.signal, tc.pushback})
	}
}

func TestAHandlerMayStillChooseItsCompressor(t *testing.T) {
	s := serveWith(t, signalling, func(ctx context.Context) error { return grpc.SetSendCompressor(ctx, gzip.Name) })
	testutil.OK(t, s.dial(t, noWait)(t.Context()))
}

func TestWhatAClientMakesOfTheSignal(t *testing.T) {
	for name, tc := range map[string]struct {
		handle handler
		policy retry.Policy
		calls  int
		want   error
	}{
		"from the interceptor": {exhausted(unavailable), noWait, 1, retry.ErrAlreadyRetried},
		"in upper case":        {fail(errDown, signal, "TRUE"), noWait, 1, retry.ErrAlreadyRetried},
		"another value":        {fail(errDown, signal, "yes"), noWait, 2, nil},
		"unlimited":            {exhausted(unavailable), retry.Policy{MaxElapsed: time.Minute}, 2, nil},
	} {
		s := serveWith(t, signalling, tc.handle, ok)
		err := s.dial(t, tc.policy)(t.Context())
		if !errors.Is(err, tc.want) || s.calls() != tc.calls || err != nil && status.Convert(err).Message() != "down" {
			t.Errorf("%s: %d calls, then %v", name, s.calls(), err)
		}
	}

	_, err := numbers(serve(t, fail(errDown, signal, "true", pushback, "-1"), ok).watch(t.Context(), t, noWait, byNumber))
	testutil.Matches(t, err, retry.ErrAlreadyRetried)
}

func TestBuiltInRetriesObeyTheInterceptor(t *testing.T) {
	for want, handle := range map[int]handler{1: exhausted(unavailable), 3: unavailable} {
		s := serveWith(t, signalling, handle)
		testutil.Matches(t, s.dial(t, retry.Policy{Attempts: 1}, builtInRetries)(t.Context()), errDown)
		testutil.Equal(t, "calls", s.calls(), want)
	}
}

func TestTheSignalIsPassedOnWhateverThePolicy(t *testing.T) {
	for _, opt := range []grpc.CallOption{grpc.EmptyCallOption{}, retrygrpc.NotIdempotent(), retrygrpc.WithPolicy(retry.Policy{If: retry.Any()})} {
		bottom := serveWith(t, signalling, exhausted(unavailable))
		down := bottom.dial(t, noWait)
		middle := serveWith(t, signalling, func(ctx context.Context) error { _ = down(ctx, opt); return errDown })
		testutil.Matches(t, middle.dial(t, noWait)(t.Context()), retry.ErrAlreadyRetried)
		testutil.Equal(t, "calls", []int{middle.calls(), bottom.calls()}, []int{1, 1})
	}
}

func TestNoSignalIsLearntFromAnAnswer(t *testing.T) {
	down := serve(t, fail(status.Error(codes.NotFound, "no"), signal, "true")).dial(t, noWait)
	middle := serveWith(t, signalling, func(ctx context.Context) error { _ = down(ctx); return errDown }, ok)
	testutil.OK(t, middle.dial(t, noWait)(t.Context()))
}
