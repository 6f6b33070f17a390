package main

import (
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func Example() {
	main()
	// Output:
	// 12 of 64 MiB: unexpected EOF, resuming
	// 24 of 64 MiB: unexpected EOF, resuming
	// 36 of 64 MiB: unexpected EOF, resuming
	// 48 of 64 MiB: unexpected EOF, resuming
	// 60 of 64 MiB: unexpected EOF, resuming
	// 64 of 64 MiB: done
	// SHA-256 4291e080033943719ef48b7eb4b41c8fdcc3598bf37e1485286d180e6a9d5f85 matches
}

func TestAFileThatChangesIsNotSpliced(t *testing.T) {
	var version atomic.Int32
	server := newCuttingServer(func() []byte { return bytes.Repeat([]byte{byte(version.Add(1))}, 300<<10) }, 200<<10)
	defer server.Close()
	var got bytes.Buffer

	err := download(server.URL, &got)

	testutil.Matches(t, err, retryhttp.ErrChanged)
	testutil.Equal(t, "bytes of the second version", bytes.Count(got.Bytes(), []byte{2}), 0)
}
