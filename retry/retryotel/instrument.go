// Package retryotel reports a policy's calls and retries to OpenTelemetry.
//
//	policy, err := retryotel.Instrument(retry.Policy{Name: "load-user", Attempts: 3}, provider)
//
// The result works anywhere a policy does, the SQL, HTTP and gRPC adapters
// included. It is a module of its own, so that users of retry do not download
// OpenTelemetry.
package retryotel

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/retrykit/retrykit/retry"
)

const (
	module = "github.com/retrykit/retrykit"
	scope  = module + "/retry/retryotel"
)

// Instrument returns p with hooks that record to mp, and then call p's own. A
// nil mp means the global provider. On an error it returns p as it was.
//
//	retry.calls          counter    one for each call
//	retry.call.duration  histogram  seconds a call took, waits included
//	retry.retries        counter    one for each retry
//	retry.delay          histogram  seconds of the wait before a retry
//	retry.hedges         counter    one for each extra copy, when its call ends
//
// Each has the attribute retry.name, which is the policy's Name, so keep IDs out
// of that. All but retry.hedges have error.type if there was a failure: an HTTP
// status such as 503, a gRPC code such as Unavailable, what a method
// ErrorType() string returns, or else the Go type beneath any wrapping. It is
// never an error's message.
//
// Calls also have retry.outcome: success, final for an error that was not
// retried, or the reason why this loop gave up, which is max_attempts,
// already_retried, max_elapsed, max_retry_after, budget_spent,
// deadline_too_near, deadline_exceeded, canceled or limiter.
//
// Each retry adds an event "retry" to the span in the call's context, with
// retry.name, error.type and retry.attempt. No span is started, and no status is set.
func Instrument(p retry.Policy, mp metric.MeterProvider) (retry.Policy, error) {
	if mp == nil {
		mp = otel.GetMeterProvider()
	}
	in, err := newInstruments(mp.Meter(scope))
	if err != nil {
		return p, fmt.Errorf("retryotel: %w", err)
	}
	p.OnRetry = both(in.onRetry, p.OnRetry)
	p.OnDone = both(in.onDone, p.OnDone)
	return p, nil
}

type hook = func(context.Context, retry.Event)

func both(ours, theirs hook) hook {
	if theirs == nil {
		return ours
	}
	return func(ctx context.Context, e retry.Event) {
		ours(ctx, e)
		theirs(ctx, e)
	}
}

type instruments struct {
	calls, retries, hedges metric.Int64Counter
	duration, delay        metric.Float64Histogram
}

func newInstruments(meter metric.Meter) (*instruments, error) {
	// The SDK's default buckets are made for milliseconds.
	buckets := metric.WithExplicitBucketBoundaries(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
	var in instruments
	var errs [5]error
	in.calls, errs[0] = meter.Int64Counter("retry.calls",
		metric.WithUnit("{call}"), metric.WithDescription("Calls made under a retry policy."))
	in.retries, errs[1] = meter.Int64Counter("retry.retries",
		metric.WithUnit("{retry}"), metric.WithDescription("Retries that were scheduled."))
	in.duration, errs[2] = meter.Float64Histogram("retry.call.duration",
		metric.WithUnit("s"), metric.WithDescription("Duration of a call, with all its attempts and waits."), buckets)
	in.delay, errs[3] = meter.Float64Histogram("retry.delay",
		metric.WithUnit("s"), metric.WithDescription("Wait before a retry."), buckets)
	in.hedges, errs[4] = meter.Int64Counter("retry.hedges",
		metric.WithUnit("{copy}"), metric.WithDescription("Extra copies that hedged calls started."))
	return &in, errors.Join(errs[:]...)
}

func (in *instruments) onRetry(ctx context.Context, e retry.Event) {
	attrs := attributes(e)
	set := metric.WithAttributes(attrs...)
	in.retries.Add(ctx, 1, set)
	in.delay.Record(ctx, e.Delay.Seconds(), set)
	attrs = append(attrs, attribute.Int("retry.attempt", e.Attempt))
	trace.SpanFromContext(ctx).AddEvent("retry", trace.WithAttributes(attrs...))
}

func (in *instruments) onDone(ctx context.Context, e retry.Event) {
	set := metric.WithAttributes(append(attributes(e), attribute.String("retry.outcome", outcome(e)))...)
	in.calls.Add(ctx, 1, set)
	in.duration.Record(ctx, e.Elapsed.Seconds(), set)
	if e.Hedges > 0 {
		in.hedges.Add(ctx, int64(e.Hedges), metric.WithAttributes(attribute.String("retry.name", e.Name)))
	}
}
