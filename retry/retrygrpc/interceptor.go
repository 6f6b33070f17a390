// Package retrygrpc retries and hedges unary gRPC calls, and resumes server streams.
//
//	conn, err := grpc.NewClient(target,
//		grpc.WithTransportCredentials(insecure.NewCredentials()),
//		grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(policy)),
//		grpc.WithDisableRetry(),
//	)
//
// Without WithDisableRetry, a service config's own retries multiply with these.
//
// Unavailable and a timeout both leave open whether the server ran the call. So
// such a call is repeated only if someone has said that it is [Idempotent].
//
// On a server, [UnaryServerInterceptor] tells callers when it has retried already.
//
// It is a module of its own, so that users of retry do not download gRPC.
package retrygrpc

import (
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/overload"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

var defaults = adapter.Defaults{
	Attempts:      4,
	If:            retry.Any(Codes(codes.Unavailable), retry.Is(retry.ErrAttemptTimeout), retry.As[*cutError]()),
	MaxRetryAfter: time.Minute,
}

func withDefaults(p retry.Policy) retry.Policy {
	p.Idempotent = false // each call is judged by itself
	return defaults.Fill(p)
}

// UnaryClientInterceptor retries calls under p.
//
// Zero fields of p take these values: 4 attempts (unless MaxElapsed is set),
// a MaxRetryAfter of 1 minute, and the full method as Name. The default If matches
// Unavailable, [retry.ErrAttemptTimeout], and a stream that a proxy or the server
// has reset. gRPC reports that as Internal or Canceled; here it also matches
// [io.ErrUnexpectedEOF].
//
// The server's pushback and RetryInfo act as [retry.After]. Whatever If says, a
// call is not retried after a negative or malformed pushback. Nor is one that is not
// [Idempotent] once response headers have arrived, as they have if the handler set one
// and then failed. p.Idempotent is ignored, in favour of that option. On
// the signal of [UnaryServerInterceptor] it gives up with [retry.ErrAlreadyRetried],
// unless its attempts are unlimited or the target is answering its other calls.
//
// Unless p has a Host or a Budget, the interceptor remembers which targets are down, and
// holds retries to them as [retry.Host] does. A ResourceExhausted is never held, and while
// all of a target's recent failures are of one method, only that method is. The log has
// the keys method and host too.
//
// status.FromError of the result gives the last attempt's code, message and
// details unchanged, or the context's code if the context ended. An invalid
// policy is Internal. [errors.Is] and [errors.As] find the [*retry.Error] too.
func UnaryClientInterceptor(p retry.Policy) grpc.UnaryClientInterceptor {
	hosts := new(overload.Hosts)
	return func(ctx context.Context, method string, req, reply any,
		cc *grpc.ClientConn, invoker grpc.UnaryInvoker, opts ...grpc.CallOption,
	) error {
		c := newCall(ctx, method, &p, opts)
		if c.retriedAbove {
			return invoker(ctx, method, req, reply, cc, opts...)
		}
		policy := *c.policy
		policy.Name = cmp.Or(policy.Name, method)
		var target string
		if cc != nil {
			target = cc.Target()
		}
		c.host.Begin(hosts, overload.Key{Host: target}, method)
		if step.Logs(policy.Logger) {
			policy.Logger = policy.Logger.With("method", method, "host", endpointOf(target))
		}

		invoke := func(ctx context.Context, n int, reply any) *attempt {
			a := c.newAttempt(n == 1, reply)
			a.err = invoker(numbered(ctx, n), method, req, reply, cc, c.options(a)...)
			// gRPC would resend that by itself, but for proofOptions.
			if a.err != nil && n == 1 && a.wasTurnedAway() {
				a = c.newAttempt(false, reply)
				a.err = invoker(ctx, method, req, reply, cc, c.options(a)...)
			}
			return a
		}

		note := c.beginNote(ctx, method)
		c.loop.Context, _ = step.HideNotes(ctx) // from what the invoker sends on its own, such as a request for a token
		var last *attempt
		var err error
		if message, ok := reply.(proto.Message); ok && c.mayHedge() {
			last, err = c.hedged(c.loop.Context, withDefaults(policy), message, invoke)
		} else {
			c.loop.WithDefaults = withDefaults
			last, err = retry.Do(&c.loop, policy, func(ctx context.Context, n int) (*attempt, bool, error) {
				a := invoke(ctx, n, reply)
				c.report(a)
				return a, true, c.judge(ctx, a)
			})
		}
		if err == nil {
			c.host.Answered()
		}
		var lastErr error
		if last != nil {
			lastErr = last.err
		}
		err = withStatus(ctx, c.endNote(ctx, note, err, lastErr), lastErr)
		for _, onFinish := range c.onFinish {
			onFinish(err)
		}
		return err
	}
}

// endpointOf returns a target without its scheme and authority, which name its resolver.
func endpointOf(target string) string {
	if _, rest, ok := strings.Cut(target, "://"); ok {
		_, target, _ = strings.Cut(rest, "/")
	}
	return target
}

// WithPolicy replaces the interceptor's whole policy for one call. Its zero
// fields take the package's defaults, not the interceptor's values. Where two of
// our interceptors are chained, the outer one applies it and the inner one does nothing.
func WithPolicy(p retry.Policy) grpc.CallOption { return &policyOption{policy: p} }

type policyOption struct {
	grpc.EmptyCallOption
	policy retry.Policy
}

// retriedAboveOption takes a policyOption's place in each attempt.
type retriedAboveOption struct{ grpc.EmptyCallOption }
