package retrygrpc_test

import (
	"context"
	"crypto/rand"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retrykit/retrykit/internal/testutil/rehearsal"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
	"github.com/retrykit/retrykit/retry/retrytest"
)

type till struct{}

func (till) Pay(_ context.Context, order *wrapperspb.StringValue) (*wrapperspb.StringValue, error) {
	if order.GetValue() == "" {
		return nil, status.Error(codes.InvalidArgument, "no order")
	}
	return wrapperspb.String("paid"), nil
}

// Refund's request has a field request_id.
func (till) Refund(context.Context, *errdetails.RequestInfo) (*wrapperspb.StringValue, error) {
	return wrapperspb.String("refunded"), nil
}

func methodOf[Request any](name string, serve func(context.Context, *Request) (*wrapperspb.StringValue, error)) grpc.MethodDesc {
	return grpc.MethodDesc{MethodName: name, Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		request := new(Request)
		if err := decode(request); err != nil {
			return nil, err
		}
		return serve(ctx, request)
	}}
}

// onStage calls do with a connection to a till.
func onStage[T any](s *retrytest.Stage, do func(*grpc.ClientConn) (T, error), opts ...grpc.DialOption) (zero T, _ error) {
	rpc := grpc.NewServer()
	rpc.RegisterService(&grpc.ServiceDesc{ServiceName: "shop.Till", HandlerType: (*any)(nil), Methods: []grpc.MethodDesc{
		methodOf("Pay", till{}.Pay), methodOf("Refund", till{}.Refund),
	}}, till{})
	grpc_health_v1.RegisterHealthServer(rpc, &server{handlers: []handler{ok}})
	conn, err := grpc.NewClient("passthrough:///till",
		append(opts, grpc.WithContextDialer(s.GRPC(rpc)), grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		return zero, err
	}
	defer conn.Close()
	return do(conn)
}

// A handLoop is written by hand, with a switch for each bug.
type handLoop struct{ noKey, oneReader, returnsNil, ignoresPushback, noWait, noLimit, sleeps, usesNil bool }

func (l handLoop) pay(ctx context.Context, s *retrytest.Stage) (string, error) {
	if !l.noKey {
		ctx = metadata.AppendToOutgoingContext(ctx, "idempotency-key", rand.Text())
	}
	order := strings.NewReader("order " + rand.Text())
	return onStage(s, func(conn *grpc.ClientConn) (_ string, err error) {
		for attempt := 0; (attempt < 4 || l.noLimit) && ctx.Err() == nil; attempt++ {
			if !l.oneReader {
				_, _ = order.Seek(0, io.SeekStart)
			}
			text, _ := io.ReadAll(order)
			var reply wrapperspb.StringValue
			var trailer metadata.MD
			if err = conn.Invoke(ctx, "/shop.Till/Pay", wrapperspb.String(string(text)), &reply, grpc.Trailer(&trailer)); err == nil {
				return reply.GetValue(), nil
			}
			l.wait(ctx, err, trailer)
		}
		if l.returnsNil {
			return "", nil
		}
		return "", err
	})
}

func (l handLoop) wait(ctx context.Context, err error, trailer metadata.MD) {
	wait := 2 * time.Second
	if l.noWait {
		wait = 0
	}
	if l.usesNil || (len(trailer.Get(pushback)) > 0 && !l.ignoresPushback) {
		wait = status.Convert(err).Details()[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration()
	}
	if l.sleeps {
		ctx = context.WithoutCancel(ctx)
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
}

func TestRehearsalFindsEachPlantedBug(t *testing.T) {
	for want, l := range map[string]handLoop{
		"lost: duplicate": {noKey: true}, "cut: duplicate": {noKey: true}, "504: duplicate": {noKey: true},
		"503: body": {oneReader: true}, "down: swallowed": {returnsNil: true}, "429: retry-after": {ignoresPushback: true},
		"outage: backoff": {noWait: true}, "down: endless": {noLimit: true}, "cancel: context": {sleeps: true}, "503: panic": {usesNil: true},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			rehearsal.Finds(t, l.pay, "/shop.Till/Pay: "+want)
		})
	}
	rehearsal.Clean(t, handLoop{}.pay)
}

func TestTheInterceptorRehearsesClean(t *testing.T) {
	for _, p := range []retry.Policy{{}, {AttemptTimeout: time.Second, If: retry.All()}} {
		rehearsal.Clean(t, func(ctx context.Context, s *retrytest.Stage) (string, error) {
			return onStage(s, func(conn *grpc.ClientConn) (string, error) {
				var reply wrapperspb.StringValue
				keyed := metadata.AppendToOutgoingContext(ctx, "idempotency-key", rand.Text())
				if err := conn.Invoke(keyed, "/shop.Till/Pay", wrapperspb.String("b"), &reply); err != nil {
					return "", err
				}
				if err := conn.Invoke(ctx, "/shop.Till/Refund", &errdetails.RequestInfo{RequestId: rand.Text()}, &reply, retrygrpc.Idempotent()); err != nil {
					return "", err
				}
				err := conn.Invoke(ctx, "/shop.Till/Pay", wrapperspb.String("a"), &reply)
				return reply.GetValue(), err
			}, grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(p)))
		})
	}
}

func TestARandomFieldThatIsNoKeyHidesNoDuplicate(t *testing.T) {
	rehearsal.Finds(t, func(ctx context.Context, s *retrytest.Stage) (string, error) {
		return onStage(s, func(conn *grpc.ClientConn) (string, error) {
			return "", conn.Invoke(ctx, "/shop.Till/Refund", &errdetails.RequestInfo{ServingData: rand.Text()}, new(wrapperspb.StringValue), retrygrpc.Idempotent())
		}, grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(retry.Policy{})))
	}, "/shop.Till/Refund: lost: duplicate")
}

func TestAStreamRehearsesClean(t *testing.T) {
	rehearsal.Clean(t, func(ctx context.Context, s *retrytest.Stage) ([]int, error) {
		s.Allow("duplicate", "/grpc.health")
		return onStage(s, func(conn *grpc.ClientConn) ([]int, error) {
			got, err := numbers(retrygrpc.Stream(ctx, retry.Policy{}, 0, func(ctx context.Context, after int) (grpc.ServerStreamingClient[message], error) {
				return grpc_health_v1.NewHealthClient(conn).Watch(ctx, &grpc_health_v1.HealthCheckRequest{Service: strconv.Itoa(after)})
			}, byNumber))
			return got[:min(len(got), 3)], err // each watch sends three more
		})
	})
}
