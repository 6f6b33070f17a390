package retryotel_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retryotel"
)

var errPath = &fs.PathError{Op: "open", Path: "secret", Err: io.EOF}

func text(attrs attribute.Set) string { return attrs.Encoded(attribute.DefaultEncoder()) }

// collect returns a sorted line for each data point.
func collect(reader sdkmetric.Reader) (lines []string) {
	var all metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &all); err != nil {
		panic(err)
	}
	for _, m := range all.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, point := range data.DataPoints {
				lines = append(lines, fmt.Sprintf("%s %d %s", m.Name, point.Value, text(point.Attributes)))
			}
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				lines = append(lines, fmt.Sprintf("%s %g%s %s", m.Name, point.Sum, m.Unit, text(point.Attributes)))
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func instrument(t *testing.T, p retry.Policy) (retry.Policy, sdkmetric.Reader) {
	reader := sdkmetric.NewManualReader()
	p, err := retryotel.Instrument(p, sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	testutil.OK(t, err)
	return p, reader
}

func TestMetricsSpanEventsAndThePolicysOwnHooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Name: "load", Backoff: retry.Constant(250 * time.Millisecond)}
		rec := testutil.Record(&p)
		p, reader := instrument(t, p)
		spans := tracetest.NewSpanRecorder()
		ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("").Start(t.Context(), "call")
		fn := testutil.Fails(errPath, errPath, retry.Permanent(errPath))
		fn.Takes = time.Second

		testutil.Matches(t, retry.Run(ctx, p, fn.Run), errPath)
		testutil.OK(t, retry.Run(ctx, p, fn.Run))
		span.End()

		testutil.Equal(t, "metrics", collect(reader), []string{
			"retry.call.duration 1s retry.name=load,retry.outcome=success",
			"retry.call.duration 3.5s error.type=*fs.PathError,retry.name=load,retry.outcome=final",
			"retry.calls 1 error.type=*fs.PathError,retry.name=load,retry.outcome=final",
			"retry.calls 1 retry.name=load,retry.outcome=success",
			"retry.delay 0.5s error.type=*fs.PathError,retry.name=load",
			"retry.retries 2 error.type=*fs.PathError,retry.name=load",
		})
		var events []string
		for _, e := range spans.Ended()[0].Events() {
			events = append(events, e.Name+" "+text(attribute.NewSet(e.Attributes...)))
		}
		testutil.Equal(t, "events", events, []string{
			"retry error.type=*fs.PathError,retry.attempt=1,retry.name=load",
			"retry error.type=*fs.PathError,retry.attempt=2,retry.name=load",
		})
		testutil.Equal(t, "status", spans.Ended()[0].Status().Code, codes.Unset)
		testutil.Equal(t, "own OnRetry and OnDone calls", []int{len(rec.Retries), len(rec.Done)}, []int{2, 2})
	})
}

func hasLine(t *testing.T, reader sdkmetric.Reader, want string) {
	t.Helper()
	if lines := collect(reader); !slices.Contains(lines, want) {
		t.Errorf("no %q in %q", want, lines)
	}
}

func TestOutcomes(t *testing.T) {
	for outcome, tc := range map[string]struct {
		policy retry.Policy
		during func(context.CancelFunc)
	}{
		"max_attempts":      {policy: retry.Policy{Attempts: 2}},
		"max_elapsed":       {policy: retry.Policy{MaxElapsed: time.Nanosecond}},
		"max_retry_after":   {policy: retry.Policy{MaxRetryAfter: time.Nanosecond}},
		"budget_spent":      {policy: retry.Policy{Budget: &retry.Budget{Burst: 1, PerSecond: -1}}},
		"deadline_too_near": {policy: retry.Policy{Backoff: retry.Constant(time.Hour)}},
		"deadline_exceeded": {during: func(context.CancelFunc) { time.Sleep(time.Hour) }},
		"canceled":          {during: func(cancel context.CancelFunc) { cancel() }},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, reader := instrument(t, tc.policy)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_ = retry.Run(ctx, p, func(context.Context) error {
				if tc.during != nil {
					tc.during(cancel)
				}
				return retry.After(time.Second, errPath)
			})
			hasLine(t, reader, "retry.calls 1 error.type=*fs.PathError,retry.name=,retry.outcome="+outcome)
		})
	}
}

func TestTheOutcomeOfACallWhoseServerHasRetriedAlready(t *testing.T) {
	p, reader := instrument(t, retry.Policy{})
	_ = retry.Run(t.Context(), p, testutil.Always(&step.Failure{AlreadyRetried: true, Err: errPath}).Run)
	hasLine(t, reader, "retry.calls 1 error.type=*fs.PathError,retry.name=,retry.outcome=already_retried")
}

type namedError struct{}

func (namedError) Error() string     { return "user 4711 is over quota" }
func (namedError) ErrorType() string { return "quota" }

func TestErrorTypeIsBeneathTheWrappingAndNeverAMessage(t *testing.T) {
	for want, err := range map[string]error{
		"*fs.PathError": &retry.Error{Attempts: 3, Reason: retry.ErrMaxAttempts, Last: errors.Join(errPath, io.EOF)},
		"503":           &retry.Error{Last: &retryhttp.StatusError{StatusCode: 503, GaveUp: &retry.Error{Last: io.EOF}}},
		"Unavailable":   fmt.Errorf("check: %w", statusError{io.EOF}),
		"github.com/retrykit/retrykit/retry/retryotel_test.oddError": oddError{io.EOF},
		"quota":               fmt.Errorf("save: %w", retry.Permanent(namedError{})),
		"*errors.errorString": fmt.Errorf("user %d: %w: %w", 4711, io.EOF, errPath),
	} {
		p, reader := instrument(t, retry.Policy{If: retry.Any()})
		_ = retry.Run(t.Context(), p, testutil.Always(err).Run)
		hasLine(t, reader, "retry.calls 1 error.type="+want+",retry.name=,retry.outcome=final")
	}
}

func TestNilIsTheGlobalProvider(t *testing.T) {
	reader := sdkmetric.NewManualReader()
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	p, err := retryotel.Instrument(retry.Policy{Name: "global"}, nil)
	testutil.OK(t, err)
	testutil.OK(t, retry.Run(t.Context(), p, testutil.Fails().Run))
	hasLine(t, reader, "retry.calls 1 retry.name=global,retry.outcome=success")
}

type (
	brokenProvider struct{ noop.MeterProvider }
	brokenMeter    struct{ noop.Meter }
)

func (brokenProvider) Meter(string, ...metric.MeterOption) metric.Meter { return brokenMeter{} }

func (brokenMeter) Int64Counter(string, ...metric.Int64CounterOption) (metric.Int64Counter, error) {
	return nil, io.EOF
}

func TestAFailureLeavesThePolicyUsable(t *testing.T) {
	p, err := retryotel.Instrument(retry.Policy{Attempts: 3}, brokenProvider{})
	testutil.Matches(t, err, io.EOF)
	testutil.Equal(t, "policy", p, retry.Policy{Attempts: 3})
}

func TestAnInnerLoopsGiveUpIsFinalToAnOuterOneOfTheSameName(t *testing.T) {
	outer, reader := instrument(t, retry.Policy{Name: "load", If: retry.Not(retry.GaveUp)})
	_ = retry.Run(t.Context(), outer, func(ctx context.Context) error {
		return retry.Run(ctx, retry.Policy{Name: "load", Attempts: 1}, testutil.Always(errPath).Run)
	})
	hasLine(t, reader, "retry.calls 1 error.type=*fs.PathError,retry.name=load,retry.outcome=final")
}

// These have the shape of gRPC's status. dev/interop has the real one.
type (
	statusError struct{ error }
	status      struct{}
	code        uint32
	oddError    struct{ error }
)

func (statusError) GRPCStatus() *status { return nil }
func (*status) Code() code              { return 14 }
func (code) String() string             { return "Unavailable" }
func (oddError) GRPCStatus(int) string  { return "" }

func TestEachExtraCopyIsCountedOnce(t *testing.T) {
	for _, races := range []int{1, 3} {
		synctest.Test(t, func(t *testing.T) {
			p, reader := instrument(t, retry.Policy{Name: "load", Attempts: races})
			_, _ = retry.Hedged(t.Context(), p, &retry.Hedge{After: time.Second}, func(context.Context, int) (int, error) {
				time.Sleep(time.Minute)
				return 0, errPath
			})
			hasLine(t, reader, fmt.Sprintf("retry.hedges %d retry.name=load", races))
		})
	}
}
