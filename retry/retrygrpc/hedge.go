package retrygrpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/retrykit/retrykit/retry"
)

// WithHedge is for a method that only reads: it lets [UnaryClientInterceptor]
// send a second copy of a slow call, as [retry.Hedged] does. A nil h sends none.
//
// Each copy has its own reply. The caller's reply, and its [grpc.Header],
// [grpc.Trailer] and [grpc.Peer], get the winner's. A reply that is not a protobuf
// message is not hedged. Nor is a call that has [NotIdempotent], whose policy has
// Attempts: 1, or whose host is down. The option implies [Idempotent], even if h is nil.
func WithHedge(h *retry.Hedge) grpc.CallOption { return &hedgeOption{hedge: h} }

type hedgeOption struct {
	grpc.EmptyCallOption
	hedge *retry.Hedge
}

func (c *call) mayHedge() bool {
	return c.hedge != nil && c.policy.Attempts != 1 && c.safety != notIdempotent && !c.host.HostIsDown()
}

// hedged returns the attempt that decided the call, or nil if there was none.
func (c *call) hedged(ctx context.Context, p retry.Policy, reply proto.Message,
	invoke func(context.Context, int, any) *attempt,
) (*attempt, error) {
	kind := reply.ProtoReflect().Type()
	last, err := retry.Hedged(ctx, p, c.hedge, func(ctx context.Context, n int) (*attempt, error) {
		a := invoke(ctx, n, kind.New().Interface())
		return a, c.judge(ctx, a)
	})
	if last != nil {
		c.report(last)
	}
	if err == nil {
		moveInto(reply.ProtoReflect(), last.reply.(proto.Message).ProtoReflect())
	}
	return last, err
}

// moveInto gives dst exactly the fields of src. proto.Merge would drop a -0.0.
func moveInto(dst, src protoreflect.Message) {
	proto.Reset(dst.Interface())
	src.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		dst.Set(field, value)
		return true
	})
	dst.SetUnknown(src.GetUnknown())
}
