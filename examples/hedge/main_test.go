package main

import (
	"slices"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestAZeroHedgeSparesMostCallsTheirStall(t *testing.T) {
	const stall = 4 * stall // which no busy machine comes near by itself
	took, requests, err := measure(new(retry.Hedge), stall)
	testutil.OK(t, err)
	fast, _ := slices.BinarySearch(took, stall)
	if stalled := len(took) - fast; stalled > len(took)/50/2 || requests > len(took)*105/100+10 {
		t.Errorf("%d of %d calls stalled, with %d requests", stalled, len(took), requests)
	}
}
