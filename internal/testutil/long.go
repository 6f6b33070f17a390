package testutil

import (
	"os"
	"testing"
)

// IsLong reports whether the environment has LONG set.
func IsLong() bool { return os.Getenv("LONG") != "" }

// Long skips a test that takes long, unless the environment has LONG set.
func Long(t testing.TB) {
	if !IsLong() {
		t.Skip("a long test: LONG=1 runs it")
	}
}

// Many returns n if LONG is set, and otherwise a tenth of it.
func Many(n int) int { return Size(n/10, n) }

// Size returns long if LONG is set, and otherwise short.
func Size(short, long int) int {
	if IsLong() {
		return long
	}
	return short
}
