package testutil

import (
	"testing"
	"time"
)

// Eventually waits for something that another goroutine or process brings about.
// It stops the test after a minute, which no busy machine needs.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("timed out waiting until " + what)
		}
	}
}
