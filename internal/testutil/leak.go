package testutil

import (
	"runtime"
	"strings"
	"testing"
)

// NoGoroutineIn waits until no goroutine's stack names any of the functions.
func NoGoroutineIn(t testing.TB, functions ...string) {
	t.Helper()
	buf := make([]byte, 4<<20)
	for _, function := range functions {
		Eventually(t, "no goroutine is in "+function, func() bool {
			return !strings.Contains(string(buf[:runtime.Stack(buf, true)]), function)
		})
	}
}
