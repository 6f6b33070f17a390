package testutil

import "runtime"

// LiveHeap returns the bytes that are still reachable.
func LiveHeap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}
