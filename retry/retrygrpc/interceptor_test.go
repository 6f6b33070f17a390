package retrygrpc_test

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

const pushback = "grpc-retry-pushback-ms"

func withRetryInfo(t *testing.T, code codes.Code, wait time.Duration) error {
	s, err := status.New(code, "try later").WithDetails(&errdetails.ErrorInfo{Reason: "QUOTA"}, &errdetails.RetryInfo{RetryDelay: durationpb.New(wait)})
	testutil.OK(t, err)
	return s.Err()
}

func TestByDefaultOnlyUnavailableIsRetriedFourTimes(t *testing.T) {
	for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
		s := serve(t, fail(status.Error(code, "no")))
		err := s.dial(t, noWait)(t.Context())
		testutil.Equal(t, "code", status.Code(err), code)
		if code != codes.Unavailable {
			testutil.Equal(t, code.String()+": calls", s.calls(), 1)
			testutil.Equal(t, "message", err.Error(), status.Error(code, "no").Error())
			testutil.Misses(t, err, context.DeadlineExceeded, context.Canceled)
			continue
		}
		testutil.Equal(t, "calls", s.calls(), 4)
		testutil.Equal(t, "name", testutil.Holds[*retry.Error](t, err).Name, "/grpc.health.v1.Health/Check")
	}
}

func TestTheLastStatusIsUnchanged(t *testing.T) {
	for name, tc := range map[string]struct {
		last   error
		reason error
	}{
		"attempts used":     {withRetryInfo(t, codes.Unavailable, time.Millisecond), retry.ErrMaxAttempts},
		"asked for more":    {withRetryInfo(t, codes.Unavailable, time.Minute+1), retry.ErrMaxRetryAfter},
		"deadline too near": {withRetryInfo(t, codes.Unavailable, time.Minute), retry.ErrDeadlineTooNear},
		"refused":           {withRetryInfo(t, codes.ResourceExhausted, time.Second), nil},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			err := serve(t, unavailable, fail(tc.last)).dial(t, noWait)(ctx)

			if got, ok := status.FromError(err); !ok || !proto.Equal(got.Proto(), status.Convert(tc.last).Proto()) {
				t.Errorf("status is %v", got)
			}
			if tc.reason != nil {
				testutil.Matches(t, err, tc.reason)
			}
		})
	}
}

func TestAnEndedContextGivesItsOwnCode(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	s := serve(t, unavailable)
	check := s.dial(t, retry.Policy{OnRetry: func(context.Context, retry.Event) { cancel(io.EOF) }})
	for _, when := range []string{"during a wait", "before the call"} {
		err := check(ctx)
		testutil.Equal(t, "code "+when, status.Code(err), codes.Canceled)
		testutil.Matches(t, err, context.Canceled, io.EOF)
	}
	testutil.Equal(t, "calls", s.calls(), 1)

	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		_, check := inMemory(t, noWait, unavailable, hangPastTheDeadline)
		err := check(ctx)
		testutil.Equal(t, "code during an attempt", status.Code(err), codes.DeadlineExceeded)
		testutil.Matches(t, err, context.DeadlineExceeded, errDown)
		time.Sleep(time.Second)
	})
}

// hangPastTheDeadline lets the client be the first to notice, in virtual time.
func hangPastTheDeadline(ctx context.Context) error {
	defer time.Sleep(time.Millisecond)
	return hang(ctx)
}

func TestAnInvalidPolicyIsInternal(t *testing.T) {
	err := serve(t, ok).dial(t, retry.Policy{Attempts: -1})(t.Context())
	testutil.Matches(t, err, retry.ErrInvalidPolicy)
	testutil.Equal(t, "code", status.Code(err), codes.Internal)
}

func TestAnErrorThatIsNoStatusComesBackAsItIs(t *testing.T) {
	invoker := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return io.EOF }
	testutil.Equal(t, "error", retrygrpc.UnaryClientInterceptor(noWait)(t.Context(), "", nil, nil, nil, invoker, retrygrpc.Idempotent()), io.EOF)
}

func TestPushbackAndRetryInfoSetTheWait(t *testing.T) {
	for name, handle := range map[string]handler{
		"pushback":         fail(errDown, pushback, "50000"),
		"RetryInfo":        fail(withRetryInfo(t, codes.Unavailable, 50*time.Second)),
		"longer pushback":  fail(withRetryInfo(t, codes.Unavailable, -time.Second), pushback, "50000"),
		"longer RetryInfo": fail(withRetryInfo(t, codes.Unavailable, 50*time.Second), pushback, "0"),
	} {
		ctx, cancel := context.WithCancel(t.Context())
		var delay time.Duration
		err := serve(t, handle).dial(t, retry.Policy{OnRetry: func(_ context.Context, e retry.Event) { delay = e.Delay; cancel() }})(ctx)
		if delay < 50*time.Second || delay > 55*time.Second {
			t.Errorf("%s: a wait of %v, then %v", name, delay, err)
		}
	}
}

func TestWhatIsFinalWhateverIfSays(t *testing.T) {
	for name, handle := range map[string]handler{
		"negative pushback":    fail(errDown, pushback, "-1"),
		"malformed pushback":   fail(errDown, pushback, "soon"),
		"empty pushback":       fail(errDown, pushback, ""),
		"overflowing pushback": fail(errDown, pushback, "9223372036854775807"),
		"two pushbacks":        fail(errDown, pushback, "1", pushback, "1"),
	} {
		s := serve(t, handle, ok)
		err := s.dial(t, retry.Policy{If: retry.All()})(t.Context())
		if !errors.Is(err, errDown) || retry.GaveUp(err) || s.calls() != 1 {
			t.Errorf("%s: %d calls, then %v", name, s.calls(), err)
		}
	}
}

func TestAttemptTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Attempts: 2, AttemptTimeout: time.Minute}
		_, check := inMemory(t, p, hangPastTheDeadline, ok)
		testutil.OK(t, check(t.Context()))

		_, check = inMemory(t, p, hangPastTheDeadline)
		err := check(t.Context())
		testutil.Matches(t, err, retry.ErrAttemptTimeout, retry.ErrMaxAttempts)
		testutil.Equal(t, "code", status.Code(err), codes.DeadlineExceeded)

		s, check := inMemory(t, p, func(ctx context.Context) error { _ = grpc.SendHeader(ctx, nil); return hangPastTheDeadline(ctx) })
		testutil.Matches(t, check(t.Context()), retry.ErrAttemptTimeout)
		testutil.Equal(t, "calls once headers have arrived", s.calls(), 2)
		time.Sleep(time.Second)
	})
}

func TestMetadataAndTheCallersOptions(t *testing.T) {
	s := serve(t, fail(errDown, "t", "first"), unavailable, func(ctx context.Context) error {
		return errors.Join(grpc.SetHeader(ctx, metadata.Pairs("h", "last")), grpc.SetTrailer(ctx, metadata.Pairs("t", "last")))
	})
	var header, trailer metadata.MD
	var finished []error
	ctx := metadata.AppendToOutgoingContext(t.Context(), "user", "ada")

	testutil.OK(t, s.dial(t, noWait)(ctx, grpc.Header(&header), grpc.Trailer(&trailer),
		grpc.OnFinish(func(err error) { finished = append(finished, err) })))

	testutil.Equal(t, "previous attempts", s.seen("grpc-previous-rpc-attempts"), [][]string{nil, {"1"}, {"2"}})
	testutil.Equal(t, "outgoing metadata", s.seen("user"), [][]string{{"ada"}, {"ada"}, {"ada"}})
	testutil.Equal(t, "header and trailer", [][]string{header["h"], trailer["t"]}, [][]string{{"last"}, {"last"}})
	testutil.Equal(t, "OnFinish", finished, []error{nil})
}

func TestAnEarlierAttemptsTrailerIsForgotten(t *testing.T) {
	s := serve(t, fail(errDown, pushback, "1"))
	p := retry.Policy{OnRetry: func(context.Context, retry.Event) { s.Stop() }}
	var trailer metadata.MD
	var server peer.Peer

	err := s.dial(t, p)(t.Context(), grpc.Trailer(&trailer), grpc.Peer(&server))

	testutil.Matches(t, err, retry.ErrMaxAttempts)
	testutil.Equal(t, "trailer", trailer, nil)
	testutil.Equal(t, "peer", server.Addr, nil)
	testutil.Equal(t, "a wait is asked for", retry.As[interface {
		error
		RetryAfter() time.Duration
	}]()(err), false)
}

func TestACallRecoversAcrossARestart(t *testing.T) {
	s := serve(t, ok)
	p := retry.Policy{MaxElapsed: time.Minute, Backoff: retry.Constant(20 * time.Millisecond)}
	var restarted *server
	p.OnRetry = func(_ context.Context, e retry.Event) {
		if e.Attempt == 3 {
			restarted = start(s.addr, ok)
			t.Cleanup(restarted.Stop)
		}
	}
	check := s.dial(t, p, grpc.WithConnectParams(grpc.ConnectParams{
		Backoff: backoff.Config{BaseDelay: 10 * time.Millisecond, MaxDelay: 10 * time.Millisecond}, MinConnectTimeout: time.Minute,
	}))
	testutil.OK(t, check(t.Context()))
	s.Stop()

	testutil.OK(t, check(t.Context()))
	testutil.Equal(t, "calls before and after", []int{s.calls(), restarted.calls()}, []int{1, 1})
}

func TestWithPolicyReplacesTheWholePolicyForOneCall(t *testing.T) {
	s := serve(t, unavailable)
	check := s.dial(t, retry.Policy{Name: "shared", Attempts: 2, Backoff: retry.Constant(0)})

	own := testutil.Holds[*retry.Error](t, check(t.Context(), retrygrpc.WithPolicy(noWait)))
	testutil.Equal(t, "attempts", own.Attempts, 4)
	testutil.Equal(t, "the default name", own.Name, "/grpc.health.v1.Health/Check")
	testutil.Equal(t, "the next call's attempts", testutil.Holds[*retry.Error](t, check(t.Context())).Attempts, 2)
}

func TestABudgetIsSharedByCalls(t *testing.T) {
	s, p := serve(t, unavailable), noWait
	p.Budget = &retry.Budget{Burst: 5, PerSecond: -1}
	check := s.dial(t, p)
	for range 20 {
		testutil.Equal(t, "code", status.Code(check(t.Context())), codes.Unavailable)
	}
	testutil.Equal(t, "calls", s.calls(), 20+5)
}

func TestAFailureThatTheProtocolKeptFromARetryEarnsNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		handle  handler
		retries int
	}{
		"pushback":  {fail(errDown, pushback, "-1"), 0},
		"headers":   {func(ctx context.Context) error { _ = grpc.SendHeader(ctx, nil); return errDown }, 0},
		"not found": {fail(status.Error(codes.NotFound, "no"), pushback, "-1"), 1},
	} {
		p := noWait
		p.Budget = &retry.Budget{Burst: 1, Ratio: 1, PerSecond: -1}
		s := serve(t, unavailable, unavailable, tc.handle, unavailable)
		check := s.dial(t, p)
		for range 3 {
			testutil.Misses(t, check(t.Context()))
		}
		testutil.Equal(t, name, s.calls(), 4+tc.retries)
	}
}

func TestAServiceConfigsRetriesMultiplyUnlessDisabled(t *testing.T) {
	config := grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 3,
		"initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]}`)
	for want, opts := range map[int][]grpc.DialOption{9: {config}, 3: {config, grpc.WithDisableRetry()}} {
		s := serve(t, unavailable)
		testutil.Matches(t, s.dial(t, retry.Policy{Attempts: 3, Backoff: retry.Constant(0)}, opts...)(t.Context()), retry.ErrMaxAttempts)
		testutil.Equal(t, "calls", s.calls(), want)
	}
}

func TestAConnectionCutDuringACallIsRetried(t *testing.T) {
	conns := make(chan net.Conn, 2)
	s := serve(t, func(ctx context.Context) error { _ = (<-conns).Close(); return hang(ctx) }, ok)
	testutil.OK(t, s.dial(t, retry.Policy{}, grpc.WithContextDialer(func(_ context.Context, addr string) (net.Conn, error) {
		conn, err := net.Dial("tcp", addr)
		conns <- conn
		return conn, err
	}))(t.Context()))
	testutil.Equal(t, "calls", s.calls(), 2)
}

func TestWithPolicyIsThePolicyOfTheWholeCallThroughTwoInterceptors(t *testing.T) {
	for _, attempts := range []int{1, 3} {
		s := serve(t, unavailable)
		check := s.dial(t, noWait, grpc.WithChainUnaryInterceptor(retrygrpc.UnaryClientInterceptor(noWait)))
		err := check(t.Context(), retrygrpc.WithPolicy(retry.Policy{Attempts: attempts, Backoff: retry.Constant(0)}))
		testutil.Matches(t, err, errDown)
		testutil.Equal(t, "calls", s.calls(), attempts)
	}
}

func TestAResetStreamIsACut(t *testing.T) {
	for message, want := range map[string]int{
		"stream terminated by RST_STREAM with error code: INTERNAL_ERROR": 4,
		"stream terminated by RST_STREAM with error code: NO_ERROR":       4,
		"stream terminated by RST_STREAM with error code: CANCEL":         4,
		"server closed the stream without sending trailers":               4,
		"stream terminated by RST_STREAM with error code: PROTOCOL_ERROR": 1,
	} {
		failure := status.Error(codes.Internal, message)
		fn := testutil.Always(failure)
		invoker := func(ctx context.Context, _ string, _, _ any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
			return fn.Run(ctx)
		}
		err := retrygrpc.UnaryClientInterceptor(noWait)(t.Context(), "", nil, nil, nil, invoker, retrygrpc.Idempotent())
		testutil.Equal(t, message, fn.Calls(), want)
		testutil.Equal(t, "status", status.Convert(err).Err().Error(), failure.Error())
		testutil.Equal(t, "matches io.ErrUnexpectedEOF", errors.Is(err, io.ErrUnexpectedEOF), want > 1)

		s := serve(t, fail(failure))
		testutil.Misses(t, s.dial(t, noWait)(t.Context()))
		testutil.Equal(t, "calls when it is a handler's own", s.calls(), 1)
	}
}
