package retrygrpc_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
)

func TestTheLogAndTheErrorTellTheStory(t *testing.T) {
	s := serve(t, unavailable)
	p := noWait
	rec := testutil.Record(&p)

	err := s.dial(t, p)(t.Context())

	testutil.Equal(t, "records", len(rec.Lines()), 4)
	for _, line := range rec.Lines() {
		testutil.Contains(t, "record", line, "method=/grpc.health.v1.Health/Check host="+s.addr, "elapsed=")
	}
	testutil.Contains(t, "%+v", fmt.Sprintf("%+v", err), "elapsed: ", "earlier: rpc error")
	var out strings.Builder
	slog.New(slog.NewTextHandler(&out, nil)).Error("failed", "error", err)
	testutil.Contains(t, "slog", out.String(), "error.attempts=4", "error.earlier=")
}
