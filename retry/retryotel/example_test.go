package retryotel_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryotel"
)

func ExampleInstrument() {
	reader := sdkmetric.NewManualReader()
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))

	policy, err := retryotel.Instrument(retry.Policy{Name: "load-user", Attempts: 3}, provider)
	if err != nil {
		log.Fatal(err)
	}

	_ = retry.Run(context.Background(), policy, func(context.Context) error { return errPath })
	for _, line := range collect(reader) {
		if strings.HasPrefix(line, "retry.calls") || strings.HasPrefix(line, "retry.retries") {
			fmt.Println(line)
		}
	}
	// Output:
	// retry.calls 1 error.type=*fs.PathError,retry.name=load-user,retry.outcome=max_attempts
	// retry.retries 2 error.type=*fs.PathError,retry.name=load-user
}
