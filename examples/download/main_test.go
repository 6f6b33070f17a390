package main

import (
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func Example() {
	main()
	// Output:
	// attempt 1:  19% unexpected EOF
	// attempt 2:  39% unexpected EOF
	// attempt 3:  58% unexpected EOF
	// attempt 4:  78% unexpected EOF
	// attempt 5:  97% unexpected EOF
	// attempt 6: 100% <nil>
	// 1048576 bytes, SHA-256 matches
}

func TestAFileThatChangesIsNotSpliced(t *testing.T) {
	var version atomic.Int32
	server := newCuttingServer(func() []byte { return bytes.Repeat([]byte{byte(version.Add(1))}, 300<<10) })
	defer server.Close()
	var got bytes.Buffer

	err := retry.Run(t.Context(), retry.Policy{}, (&download{url: server.URL, to: &got}).resume)

	testutil.Equal(t, "error", err, errCannotResume)
	testutil.Equal(t, "bytes of the second version", bytes.Count(got.Bytes(), []byte{2}), 0)
}
