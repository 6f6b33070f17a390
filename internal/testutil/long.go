package testutil

import (
	"os"
	"testing"
)

// Long skips a test that takes long, unless LONG is set, as make soak sets it.
func Long(t testing.TB) {
	if os.Getenv("LONG") == "" {
		t.Skip("a long test: make soak runs it")
	}
}

// Many returns n under make soak, and otherwise a tenth of it.
func Many(n int) int {
	if os.Getenv("LONG") == "" {
		return n / 10
	}
	return n
}
