package main

import (
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestAZeroHedgeSparesMostCallsTheirStall(t *testing.T) {
	const stall = 4 * stall // which leaves a busy machine time for the copy
	took, requests, stalled, err := measure(new(retry.Hedge), stall)
	testutil.OK(t, err)
	if stalled > len(took)/50/2 || requests > len(took)*105/100+10 {
		t.Errorf("%d of %d calls stalled, with %d requests", stalled, len(took), requests)
	}
}
