package main

import (
	"context"
	"fmt"
	"log/slog"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// withoutTime drops what differs from run to run.
func withoutTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey || a.Key == "elapsed" || a.Key == "host" {
		return slog.Attr{}
	}
	return a
}

func printSpan(span sdktrace.ReadOnlySpan) {
	fmt.Printf("%s, status %v\n", span.Name(), span.Status().Code)
	for _, event := range span.Events() {
		fmt.Println("  event", event.Name, text(attribute.NewSet(event.Attributes...)))
	}
}

func printMetrics(ctx context.Context, reader sdkmetric.Reader) error {
	var all metricdata.ResourceMetrics
	if err := reader.Collect(ctx, &all); err != nil {
		return err
	}
	for _, m := range all.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			point := data.DataPoints[0]
			fmt.Printf("%s{%s} %d\n", m.Name, text(point.Attributes), point.Value)
		case metricdata.Histogram[float64]:
			point := data.DataPoints[0]
			fmt.Printf("%s{%s} count %d\n", m.Name, text(point.Attributes), point.Count)
		}
	}
	return nil
}

func text(attrs attribute.Set) string { return attrs.Encoded(attribute.DefaultEncoder()) }
