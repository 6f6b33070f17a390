package testutil

import (
	"os"
	"testing"
)

// Long skips a test that takes long, unless the environment has LONG set.
func Long(t testing.TB) {
	if os.Getenv("LONG") == "" {
		t.Skip("a long test: LONG=1 runs it")
	}
}

// Many returns n if LONG is set, and otherwise a tenth of it.
func Many(n int) int {
	if os.Getenv("LONG") == "" {
		return n / 10
	}
	return n
}
