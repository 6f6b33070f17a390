package retrygrpc

import (
	"context"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// The metadata of gRPC's retry design, A6.
const (
	pushbackKey         = "grpc-retry-pushback-ms"
	previousAttemptsKey = "grpc-previous-rpc-attempts"
)

// A call is one RPC, through all its attempts.
type call struct {
	policy   retry.Policy
	opts     []grpc.CallOption // for each attempt
	onFinish []func(error)     // promised one call each, so kept from the attempts

	header, trailer metadata.MD // of the last attempt
	last            error
}

func newCall(p retry.Policy, opts []grpc.CallOption) *call {
	c := &call{policy: p, opts: make([]grpc.CallOption, 0, len(opts)+2)}
	for _, opt := range opts {
		switch opt := opt.(type) {
		case *policyOption:
			c.policy = opt.policy
		case grpc.OnFinishCallOption:
			c.onFinish = append(c.onFinish, opt.OnFinish)
		default:
			c.opts = append(c.opts, opt)
		}
	}
	c.opts = append(c.opts, grpc.Header(&c.header), grpc.Trailer(&c.trailer))
	return c
}

// prepare returns an attempt's context, and forgets the attempt before it.
func (c *call) prepare(ctx context.Context, attempt int) context.Context {
	if attempt == 1 {
		return ctx
	}
	for _, opt := range c.opts { // an attempt that gets no stream leaves these alone
		switch opt := opt.(type) {
		case grpc.HeaderCallOption:
			*opt.HeaderAddr = nil
		case grpc.TrailerCallOption:
			*opt.TrailerAddr = nil
		case grpc.PeerCallOption:
			*opt.PeerAddr = peer.Peer{}
		}
	}
	outgoing, ok := metadata.FromOutgoingContext(ctx) // a copy
	if !ok {
		outgoing = metadata.MD{}
	}
	outgoing.Set(previousAttemptsKey, strconv.Itoa(attempt-1))
	return metadata.NewOutgoingContext(ctx, outgoing)
}

// judge returns err as a veto if response headers have arrived, which commits a unary RPC.
func (c *call) judge(err error) error {
	if c.last = err; err != nil && c.header != nil {
		return &step.Veto{Err: err}
	}
	return judge(err, c.trailer)
}

// judge returns err with what the server said of its retry: a veto, or a wait.
func judge(err error, trailer metadata.MD) error {
	if err == nil {
		return nil
	}
	wait, allowed := pushback(trailer)
	if !allowed {
		return &step.Veto{Err: err}
	}
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			wait = max(wait, info.GetRetryDelay().AsDuration())
		}
	}
	if wait > 0 {
		err = retry.After(wait, err)
	}
	return err
}

// pushback reads a trailer that must be one 32-bit count of milliseconds.
// Anything else there means "do not retry".
func pushback(trailer metadata.MD) (wait time.Duration, allowed bool) {
	values := trailer.Get(pushbackKey)
	if len(values) == 0 {
		return 0, true
	}
	ms, err := strconv.ParseInt(values[0], 10, 32)
	return time.Duration(ms) * time.Millisecond, err == nil && ms >= 0 && len(values) == 1
}
