package retrygrpc_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

func afterHeaders(err error) handler {
	return func(ctx context.Context) error { _ = grpc.SendHeader(ctx, nil); return err }
}

func TestARetryInfoInvitesNoRetryOfAWrite(t *testing.T) {
	addr, runs := serveShop(t, fail(withRetryInfo(t, codes.Unavailable, 1)))
	testutil.Matches(t, dialShop(t, addr, noWait)(t.Context(), "Pay"), retry.ErrOutcomeUnknown)
	testutil.Equal(t, "runs", runs.Load(), 1)
}

func TestAQueueDeliversAgainAfterAHandlersErrorThatStopsALoop(t *testing.T) {
	for _, code := range []codes.Code{codes.Unknown, codes.Internal, codes.Unavailable} {
		handlers := []handler{fail(status.Error(code, "no"))}
		if code != codes.Unavailable { // which after headers looks like a cut
			handlers = append(handlers, afterHeaders(status.Error(code, "no")))
		}
		for _, handle := range handlers {
			addr, runs := serveShop(t, handle)
			pay := dialShop(t, addr, noWait)
			err := pay(t.Context(), "Pay")
			_, again := retry.Policy{}.Next(1, err)
			testutil.Equal(t, code.String()+" is delivered again", again, true)
			testutil.Matches(t, err, retry.ErrOutcomeUnknown)

			_ = retry.Run(t.Context(), noWait, func(context.Context) error { return pay(t.Context(), "Pay") })
			testutil.Equal(t, "runs, with a loop that keeps its context to itself", runs.Load(), 2)
		}
	}
}

func TestHeadersStopOnlyACallThatIsNotIdempotentAndTheLogSaysWhy(t *testing.T) {
	addr, runs := serveShop(t, afterHeaders(errDown), ok)
	testutil.OK(t, dialShop(t, addr, noWait)(t.Context(), "Pay", retrygrpc.Idempotent()))
	testutil.Equal(t, "runs", runs.Load(), 2)

	aborted := status.Error(codes.Aborted, "conflict")
	for why, tc := range map[string]struct {
		handle handler
		option grpc.CallOption
	}{
		"has sent headers":  {afterHeaders(aborted), grpc.EmptyCallOption{}},
		"is not idempotent": {fail(aborted), retrygrpc.NotIdempotent()},
		"pushback said not": {fail(aborted, pushback, "-1"), retrygrpc.Idempotent()},
	} {
		p := retry.Policy{If: retry.All()}
		rec := testutil.Record(&p)
		addr, _ := serveShop(t, tc.handle)
		err := dialShop(t, addr, p)(t.Context(), "Pay", tc.option)
		testutil.Equal(t, "status", status.Convert(err).Message(), "conflict")
		testutil.Contains(t, "log", rec.Log(), "WARN", why)
	}
}

func TestARequestThatCannotBeEncodedWasNotApplied(t *testing.T) {
	addr, runs := serveShop(t, ok)
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(noWait)))
	testutil.OK(t, err)
	defer conn.Close()

	err = conn.Invoke(t.Context(), "/shop.Shop/Pay", wrapperspb.String("\xff"), new(emptypb.Empty))

	testutil.Says(t, err, "marshaling")
	testutil.Misses(t, err, retry.ErrOutcomeUnknown)
	testutil.Equal(t, "runs", runs.Load(), 0)
}

func TestAKeyedCallKeepsItsDoubtUntilTheServerAnswers(t *testing.T) {
	for code, unknown := range map[codes.Code]bool{
		codes.Unavailable: true, codes.ResourceExhausted: true, codes.Unauthenticated: true, codes.Aborted: true,
		codes.InvalidArgument: false, codes.FailedPrecondition: false,
	} {
		addr, runs := serveShop(t, unavailable, fail(status.Error(code, "no")))
		pay := dialShop(t, addr, retry.Policy{Attempts: 2, Backoff: retry.Constant(0)})
		ctx := metadata.AppendToOutgoingContext(t.Context(), "idempotency-key", "k")
		err := pay(ctx, "Pay")
		testutil.Judges(t, "unknown", retry.Is(retry.ErrOutcomeUnknown), err, unknown)
		testutil.Equal(t, "code", status.Code(err), code)
		_, again := retry.Policy{}.Next(1, err)
		testutil.Equal(t, "delivered again", again, true)

		runs.Store(0)
		err = retry.Run(ctx, retry.Policy{Attempts: 2, Backoff: retry.Constant(0)}, func(ctx context.Context) error {
			return errors.New(fmt.Sprint("an SDK's own: ", status.Code(pay(ctx, "Pay"))))
		})
		testutil.Matches(t, err, retry.ErrMaxAttempts)
		testutil.Judges(t, "unknown, in a loop,", retry.Is(retry.ErrOutcomeUnknown), err, unknown)
	}
}

func TestThePolicysIdempotentDoesNotRepeatAWrite(t *testing.T) {
	addr, runs := serveShop(t, unavailable)
	testutil.Matches(t, dialShop(t, addr, retry.Policy{Idempotent: true})(t.Context(), "Pay"), retry.ErrOutcomeUnknown)
	testutil.Equal(t, "runs", runs.Load(), 1)
}

func TestAStreamThatIsEndedInsideAMessageIsResumed(t *testing.T) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	testutil.OK(t, encoder.WriteField(hpack.HeaderField{Name: ":status", Value: "200"}))
	testutil.OK(t, encoder.WriteField(hpack.HeaderField{Name: "content-type", Value: "application/grpc", Sensitive: true}))
	halfAMessage := []byte{0, 0, 0, 0, 2, 8}
	for name, end := range map[string]func(*http2.Framer, uint32) error{
		"END_STREAM": func(f *http2.Framer, stream uint32) error { return f.WriteData(stream, true, nil) },
		"a reset":    resetWith(http2.ErrCodeInternal),
		"NO_ERROR":   resetWith(http2.ErrCodeNo),
	} {
		addr, streams := turningAway(t, func(f *http2.Framer, stream uint32) error {
			return errors.Join(f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndHeaders: true}),
				f.WriteData(stream, false, halfAMessage), end(f, stream))
		})
		_, err := numbers((&server{addr: addr}).watch(t.Context(), t, noWait, byNumber))
		testutil.Matches(t, err, retry.ErrMaxAttempts)
		testutil.Equal(t, "streams after "+name, streams.Load(), 4)
	}
}
