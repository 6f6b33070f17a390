package overload_test

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/retrykit/retrykit/internal/overload"
	"github.com/retrykit/retrykit/internal/testutil"
)

func TestAMillionFailingHostsTakeBoundedMemory(t *testing.T) {
	var hosts overload.Hosts
	before := testutil.LiveHeap()
	for i := range testutil.Many(1_000_000) {
		call := overload.NewCall(&hosts, overload.Key{Host: strconv.Itoa(i)})
		call.Failed(false)
	}
	testutil.AtMost(t, "bytes", testutil.LiveHeap()-before, 400<<10)
	runtime.KeepAlive(&hosts)
}
