package retrygrpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/retrykit/retrykit/retry"
)

// WithHedge is for a method that only reads: it lets [UnaryClientInterceptor]
// send a second copy of a slow call, as [retry.Hedged] does. A nil h sends none.
//
// Each copy has its own reply. The caller's reply, and its [grpc.Header],
// [grpc.Trailer] and [grpc.Peer], get the winner's. A reply that is not a protobuf
// message is not hedged. Nor is a call whose policy has Attempts: 1, which is how
// a write is protected, so the option may be set for a whole connection.
func WithHedge(h *retry.Hedge) grpc.CallOption { return &hedgeOption{hedge: h} }

type hedgeOption struct {
	grpc.EmptyCallOption
	hedge *retry.Hedge
}

// hedged returns the attempt that decided the call, or nil if there was none.
func (c *call) hedged(ctx context.Context, reply proto.Message, invoke func(context.Context, int, any) *attempt) (*attempt, error) {
	kind := reply.ProtoReflect().Type()
	last, err := retry.Hedged(ctx, c.policy, c.hedge, func(ctx context.Context, n int) (*attempt, error) {
		a := invoke(ctx, n, kind.New().Interface())
		return a, a.judge()
	})
	if last != nil {
		c.report(last)
	}
	if err == nil {
		proto.Reset(reply)
		proto.Merge(reply, last.reply.(proto.Message))
	}
	return last, err
}
