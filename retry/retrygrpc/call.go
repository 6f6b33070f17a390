package retrygrpc

import (
	"context"
	"strconv"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/retrykit/retrykit/internal/overload"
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
	policy   *retry.Policy // the interceptor's or the caller's, never changed
	hedge    *retry.Hedge
	opts     []grpc.CallOption // the caller's, as given
	onFinish []func(error)     // gRPC calls each once for an RPC, so we call them after the last attempt

	host         overload.Call
	safety       safety
	maybeApplied atomic.Bool // an attempt that failed may have run
	ownPolicy    bool        // the caller gave WithPolicy
	retriedAbove bool        // an interceptor of ours further out has acted on WithPolicy

	// These are here to spare an allocation each.
	loop  step.AdapterCall[retry.Policy]
	first attempt
}

func newCall(ctx context.Context, method string, p *retry.Policy, opts []grpc.CallOption) *call {
	c := &call{safety: safetyOf(method), policy: p, opts: opts}
	for _, opt := range opts {
		switch opt := opt.(type) {
		case *policyOption:
			c.policy = &opt.policy
			c.ownPolicy = true
		case retriedAboveOption:
			c.retriedAbove = true
		case notIdempotentOption:
			c.safety = notIdempotent
		case idempotentOption:
			c.safety = max(c.safety, idempotent)
		case *hedgeOption:
			c.hedge = opt.hedge
			c.safety = max(c.safety, readOnly)
		case grpc.OnFinishCallOption:
			c.onFinish = append(c.onFinish, opt.OnFinish)
		}
	}
	if c.safety == undeclared {
		if _, keyed := keyOf(ctx); keyed {
			c.safety = idempotent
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
	finishes        atomic.Int32 // calls of OnFinish, which is asked for only if the call is not idempotent

	fewOptions [4]grpc.CallOption // room for those of most calls, to spare an allocation
}

func (c *call) newAttempt(isFirst bool, reply any) *attempt {
	a := &c.first
	if !isFirst {
		a = new(attempt)
	}
	a.reply = reply
	a.peer.Addr = noStream
	return a
}

// options returns the caller's options for a, with a's own places in them.
func (c *call) options(a *attempt) []grpc.CallOption {
	opts := a.fewOptions[:0]
	for _, opt := range c.opts {
		switch opt.(type) {
		case *hedgeOption:
			opts = append(opts, Idempotent()) // for an interceptor of ours further in
		case *policyOption, grpc.OnFinishCallOption, grpc.HeaderCallOption, grpc.TrailerCallOption:
		case grpc.PeerCallOption:
			opts = append(opts, grpc.Peer(&a.peer))
		default:
			opts = append(opts, opt)
		}
	}
	if c.ownPolicy {
		opts = append(opts, retriedAboveOption{})
	}
	switch c.safety {
	case undeclared, notIdempotent:
		opts = append(opts, a.proofOptions()...)
	case idempotent, idempotentWrite:
		opts = append(opts, grpc.Peer(&a.peer))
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
			if a.peer.Addr != noStream {
				*opt.PeerAddr = a.peer
			} else if opt.PeerAddr.Addr != noStream { // which is the proof of an interceptor of ours further out
				*opt.PeerAddr = peer.Peer{}
			}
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
