package interop

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	_ "modernc.org/sqlite"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retryotel"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// Each of these makes one call under p, which fails twice and then succeeds.

func callHTTP(ctx context.Context, t *testing.T, p retry.Policy) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, newFlaky(t, false).URL, nil)
	testutil.OK(t, err)
	resp, err := (&retryhttp.Transport{Policy: p}).RoundTrip(req)
	testutil.OK(t, err)
	return errors.Join(retryhttp.CheckStatus(resp), resp.Body.Close())
}

func callGRPC(ctx context.Context, t *testing.T, p retry.Policy) error {
	var calls atomic.Int32
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if calls.Add(1) < 3 {
			return nil, status.Error(codes.Unavailable, "down")
		}
		return handle(ctx, req)
	}))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	listener := testutil.Listen(t)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(p)))
	testutil.OK(t, err)
	defer conn.Close()
	_, err = grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	return err
}

func callSQL(ctx context.Context, t *testing.T, p retry.Policy) error {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "db"))
	testutil.OK(t, err)
	defer db.Close()
	rival, err := db.Begin()
	testutil.OK(t, err)
	_, err = rival.Exec("CREATE TABLE theirs (n INT)")
	testutil.OK(t, err)

	attempts := 0
	return retrysql.Run(ctx, p, retrysql.Tx(db.BeginTx, nil), func(ctx context.Context, tx *sql.Tx) error {
		if attempts++; attempts == 3 {
			testutil.OK(t, rival.Rollback())
		}
		_, err := tx.ExecContext(ctx, "CREATE TABLE ours (n INT)")
		return err
	})
}

func TestAnInstrumentedPolicyWorksInEveryAdapter(t *testing.T) {
	for adapter, tc := range map[string]struct {
		call            func(context.Context, *testing.T, retry.Policy) error
		name, errorType string
	}{
		"HTTP": {callHTTP, "", "429"},
		"gRPC": {callGRPC, "/grpc.health.v1.Health/Check", "Unavailable"},
		"SQL":  {callSQL, "", "*sqlite.Error"},
	} {
		t.Run(adapter, func(t *testing.T) {
			reader, spans := sdkmetric.NewManualReader(), tracetest.NewSpanRecorder()
			p, err := retryotel.Instrument(retry.Policy{}, sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
			testutil.OK(t, err)
			ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("").Start(t.Context(), "call")

			testutil.OK(t, tc.call(ctx, t, p))
			span.End()

			testutil.Equal(t, "span events", len(spans.Ended()[0].Events()), 2)
			testutil.Equal(t, "counters", counters(t, reader), map[string]int64{
				"retry.calls retry.name=" + tc.name + ",retry.outcome=success":        1,
				"retry.retries error.type=" + tc.errorType + ",retry.name=" + tc.name: 2,
			})
		})
	}
}

func counters(t *testing.T, reader sdkmetric.Reader) map[string]int64 {
	var all metricdata.ResourceMetrics
	testutil.OK(t, reader.Collect(t.Context(), &all))
	counts := map[string]int64{}
	for _, m := range all.ScopeMetrics[0].Metrics {
		sum, _ := m.Data.(metricdata.Sum[int64])
		for _, point := range sum.DataPoints {
			counts[m.Name+" "+point.Attributes.Encoded(attribute.DefaultEncoder())] = point.Value
		}
	}
	return counts
}
