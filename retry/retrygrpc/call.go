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

// A call is one unary RPC, through all its attempts.
type call struct {
	policy   retry.Policy
	hedge    *retry.Hedge
	opts     []grpc.CallOption // the caller's, as given
	onFinish []func(error)     // gRPC calls each once for an RPC, so we call them after the last attempt
}

func newCall(p retry.Policy, opts []grpc.CallOption) call {
	c := call{policy: p, opts: opts}
	for _, opt := range opts {
		switch opt := opt.(type) {
		case *policyOption:
			c.policy = opt.policy
		case *hedgeOption:
			c.hedge = opt.hedge
		case grpc.OnFinishCallOption:
			c.onFinish = append(c.onFinish, opt.OnFinish)
		}
	}
	return c
}

// An attempt is one run of the RPC. It has places of its own for what gRPC
// reports, since a hedged call has two at once.
type attempt struct {
	reply           any
	header, trailer metadata.MD
	peer            peer.Peer
	err             error
}

// options returns the caller's options for a, with a's own places in them.
func (c *call) options(a *attempt) []grpc.CallOption {
	opts := make([]grpc.CallOption, 0, len(c.opts)+2)
	for _, opt := range c.opts {
		switch opt.(type) {
		case *policyOption, *hedgeOption, grpc.OnFinishCallOption, grpc.HeaderCallOption, grpc.TrailerCallOption:
		case grpc.PeerCallOption:
			opts = append(opts, grpc.Peer(&a.peer))
		default:
			opts = append(opts, opt)
		}
	}
	return append(opts, grpc.Header(&a.header), grpc.Trailer(&a.trailer))
}

// report fills the caller's Header, Trailer and Peer from a.
func (c *call) report(a *attempt) {
	for _, opt := range c.opts {
		switch opt := opt.(type) {
		case grpc.HeaderCallOption:
			*opt.HeaderAddr = a.header
		case grpc.TrailerCallOption:
			*opt.TrailerAddr = a.trailer
		case grpc.PeerCallOption:
			*opt.PeerAddr = a.peer
		}
	}
}

// numbered returns the context of run n, which tells the server of the earlier ones.
func numbered(ctx context.Context, n int) context.Context {
	if n == 1 {
		return ctx
	}
	outgoing, ok := metadata.FromOutgoingContext(ctx) // a copy
	if !ok {
		outgoing = metadata.MD{}
	}
	outgoing.Set(previousAttemptsKey, strconv.Itoa(n-1))
	return metadata.NewOutgoingContext(ctx, outgoing)
}

// judge returns a's error, as a veto if response headers have arrived, which
// commits a unary RPC.
func (a *attempt) judge() error {
	if a.err != nil && a.header != nil {
		return &step.Veto{Err: a.err}
	}
	return judge(a.err, a.trailer)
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
