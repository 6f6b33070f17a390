package overload_test

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/retrykit/retrykit/internal/overload"
	"github.com/retrykit/retrykit/internal/testutil"
)

func TestAMillionFailingHostsOrPathsTakeBoundedMemory(t *testing.T) {
	var hosts overload.Hosts
	before := testutil.LiveHeap()
	for i := range testutil.Many(1_000_000) {
		name := strconv.Itoa(i)
		for _, call := range []overload.Call{
			newCall(&hosts, overload.Key{Host: name}, ""), newCall(&hosts, overload.Key{}, name),
		} {
			call.Failed(false)
		}
	}
	testutil.AtMost(t, "bytes", testutil.LiveHeap()-before, 400<<10)
	runtime.KeepAlive(&hosts)
}

func TestAHostThatHasRecoveredNeedsNoLock(t *testing.T) {
	var hosts overload.Hosts
	for _, calm := range []bool{false, true} {
		call := newCall(&hosts, overload.Key{}, "")
		if calm {
			call.Answered()
		} else {
			call.Failed(false)
		}
		testutil.Equal(t, "calm", hosts.IsCalm(), calm)
	}
}
