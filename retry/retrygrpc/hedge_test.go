package retrygrpc_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

func TestTheCallerGetsTheWinnersMetadata(t *testing.T) {
	named := func(name string, then handler) handler {
		return func(ctx context.Context) error {
			_ = grpc.SetTrailer(ctx, metadata.Pairs("who", name))
			_ = grpc.SendHeader(ctx, metadata.Pairs("who", name))
			return then(ctx)
		}
	}
	s := serve(t, named("loser", hang), named("winner", ok))
	var header, trailer metadata.MD
	var server peer.Peer
	finished := 0

	testutil.OK(t, s.dial(t, noWait)(t.Context(), retrygrpc.WithHedge(&retry.Hedge{After: 10 * time.Millisecond}),
		grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&server), grpc.OnFinish(func(error) { finished++ })))

	testutil.Equal(t, "header, trailer, peer", []string{header["who"][0], trailer["who"][0], server.Addr.String()}, []string{"winner", "winner", s.addr})
	testutil.Equal(t, "calls, and OnFinish's", []int{s.calls(), finished}, []int{2, 1})
}

func TestWhichCallsAreHedgedAndIntoWhatReply(t *testing.T) {
	stale := func() *structpb.ListValue {
		return &structpb.ListValue{Values: []*structpb.Value{structpb.NewStringValue("stale")}}
	}
	for name, tc := range map[string]struct {
		reply any
		opt   grpc.CallOption
		runs  int64
		code  codes.Code
	}{
		"a read":        {stale(), grpc.EmptyCallOption{}, 2, codes.OK},
		"Attempts: 1":   {stale(), retrygrpc.WithPolicy(retry.Policy{Attempts: 1}), 1, codes.OK},
		"a nil Hedge":   {stale(), retrygrpc.WithHedge(nil), 1, codes.OK},
		"not protobuf":  {new([]byte), grpc.EmptyCallOption{}, 1, codes.OK},
		"invalid Hedge": {stale(), retrygrpc.WithHedge(&retry.Hedge{Ratio: 2}), 0, codes.Internal},
	} {
		synctest.Test(t, func(t *testing.T) {
			var runs atomic.Int64
			invoker := func(ctx context.Context, _ string, _, reply any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
				n := runs.Add(1)
				time.Sleep(time.Minute / time.Duration(n))
				if list, ok := reply.(*structpb.ListValue); ok {
					md, _ := metadata.FromOutgoingContext(ctx)
					list.Values = append(list.Values, structpb.NewStringValue(fmt.Sprint(md["grpc-previous-rpc-attempts"])))
				}
				return nil
			}
			err := retrygrpc.UnaryClientInterceptor(noWait)(t.Context(), "", nil, tc.reply, nil, invoker, retrygrpc.WithHedge(&retry.Hedge{After: time.Second}), tc.opt)

			testutil.Equal(t, name+": code", status.Code(err), tc.code)
			if testutil.Equal(t, name+": runs", runs.Load(), tc.runs); tc.runs == 2 {
				testutil.Equal(t, "reply", tc.reply.(*structpb.ListValue).AsSlice(), []any{"[1]"})
			}
		})
	}
}

func TestManyHedgedCallsLeaveNothingBehind(t *testing.T) {
	const callers = 20
	var seeds atomic.Uint64
	var busy, answered, hedges atomic.Int64
	s := serve(t, func(ctx context.Context) error {
		busy.Add(1)
		defer busy.Add(-1)
		dice := rand.New(rand.NewPCG(seeds.Add(1), 0))
		time.Sleep(time.Duration(dice.IntN(4)) * time.Millisecond)
		return []handler{unavailable, hang, ok}[min(dice.IntN(20), 2)](ctx)
	})
	p := noWait
	p.AttemptTimeout, p.OnDone = 200*time.Millisecond, func(_ context.Context, e retry.Event) { hedges.Add(int64(e.Hedges)) }
	check := s.dial(t, p, grpc.WithDefaultCallOptions(retrygrpc.WithHedge(&retry.Hedge{After: 2 * time.Millisecond, Ratio: 1})))

	calls := testutil.Many(10_000)
	var wg sync.WaitGroup
	for range callers {
		wg.Go(func() {
			for i := range calls / callers {
				ctx, cancel := context.WithCancel(t.Context())
				if i%7 == 0 {
					time.AfterFunc(time.Duration(i%5)*time.Millisecond, cancel)
				}
				if check(ctx, grpc.Header(new(metadata.MD))) == nil { // check compares the reply
					answered.Add(1)
				}
				cancel()
			}
		})
	}
	wg.Wait()

	if t.Logf("%d of %d answered, %d copies", answered.Load(), calls, hedges.Load()); answered.Load() < int64(calls)/2 || hedges.Load() < 10 {
		t.Error("too few answers or copies")
	}
	testutil.Eventually(t, "no handler runs", func() bool { return busy.Load() == 0 })
	testutil.NoGoroutineIn(t, "retrykit/retry.", "retrykit/retry/retrygrpc.", "grpc.newClientStream")
}

func TestACopyThatIsShedIsNoAnswer(t *testing.T) {
	shed := make(chan struct{})
	s := serve(t, func(ctx context.Context) error {
		select {
		case <-shed:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}, fail(errDown, pushback, "-1"))
	p := retry.Policy{If: func(error) bool { time.AfterFunc(20*time.Millisecond, func() { close(shed) }); return true }}
	testutil.OK(t, s.dial(t, p)(t.Context(), retrygrpc.WithHedge(&retry.Hedge{After: time.Millisecond})))
	testutil.Equal(t, "calls", s.calls(), 2)
}

func TestAHedgedReplyIsAsItCame(t *testing.T) {
	unknownField := protowire.AppendVarint(protowire.AppendTag(nil, 9, protowire.VarintType), 1)
	invoker := func(_ context.Context, _ string, _, reply any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
		reply.(*wrapperspb.DoubleValue).Value = math.Copysign(0, -1)
		reply.(*wrapperspb.DoubleValue).ProtoReflect().SetUnknown(unknownField)
		return nil
	}
	reply := wrapperspb.Double(1)
	testutil.OK(t, retrygrpc.UnaryClientInterceptor(noWait)(t.Context(), "", nil, reply, nil, invoker, retrygrpc.WithHedge(new(retry.Hedge))))
	testutil.Equal(t, "value", fmt.Sprint(reply.GetValue()), "-0")
	testutil.Equal(t, "unknown fields", reply.ProtoReflect().GetUnknown(), unknownField)
}
