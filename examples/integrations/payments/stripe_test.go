//go:build long

package main

import (
	"testing"

	"github.com/stripe/stripe-go/v85"

	"github.com/retrykit/retrykit/internal/testutil"
)

func TestStripesOwnRetriesAndKeysGiveOneCharge(t *testing.T) {
	t.Parallel()
	const payments = 10
	s, charges := testShop(t)
	url, proxy, stop := s.serve()
	defer stop()
	sdk := stripe.NewClient("sk_test_made_up", stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		URL: &url, EnableTelemetry: new(false), MaxNetworkRetries: new(int64(2)), LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull},
	})))

	for amount := range int64(payments) {
		paid, err := sdk.V1Charges.Create(t.Context(), &stripe.ChargeCreateParams{Amount: new(amount + 1), Currency: new("usd")})
		testutil.OK(t, err)
		testutil.Equal(t, "amount", paid.Amount, amount+1)
	}

	testutil.Equal(t, "charges, and replies lost", []int{charges(), int(proxy.lost.Load())}, []int{payments, 4})
}
