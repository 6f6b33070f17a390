package rehearse

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/retrykit/retrykit/retry/retrytest"
)

// The shop resends a charge whose reply was lost, and the provider takes it for another.
func TestTheBug(t *testing.T) {
	findings := retrytest.Findings(t, func(ctx context.Context, stage *retrytest.Stage) (string, error) {
		return shop{client: stage.Client(newAPI())}.checkout(ctx, "book")
	})
	if len(findings) == 0 || findings[0].Call != "POST /charges" || findings[0].Verdict != "duplicate" {
		t.Fatalf("want a duplicate charge, got %v", findings)
	}
	t.Logf("%d findings. The first is a %s: %s", len(findings), findings[0].Verdict, findings[0].Detail)
}

// The fix is one idempotency key for all the attempts of a call.
func TestCheckout(t *testing.T) {
	retrytest.Rehearse(t, func(ctx context.Context, stage *retrytest.Stage) (string, error) {
		s := shop{client: stage.Client(newAPI()), newKey: rand.Text}
		return s.checkout(ctx, "book")
	})
}
