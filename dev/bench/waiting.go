package main

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/retrykit/retrykit/retry"
)

const waitingCalls = 100_000

type looper func(context.Context, func(context.Context) (int, error)) (int, error)

func reportWaiting(ctx context.Context) {
	p := retry.Policy{Attempts: attempts, Backoff: retry.Constant(time.Hour)}
	ours := func(ctx context.Context, fn func(context.Context) (int, error)) (int, error) {
		return retry.DoValue(ctx, p, fn)
	}
	hand := func(ctx context.Context, fn func(context.Context) (int, error)) (int, error) {
		return handLoop(ctx, time.Hour, fn)
	}
	// The runtime never frees a goroutine's descriptor or shrinks its timer
	// heap, so the first to run would pay for them on behalf of both.
	whileWaiting(ctx, hand)

	line := func(name string, loop looper) float64 {
		bytes, extra := whileWaiting(ctx, loop)
		fmt.Printf("  %-28s %10.0f bytes a call, %d extra goroutines\n", name, bytes, extra)
		return bytes
	}
	printRatio(line("retrykit", ours)/line("hand-written loop", hand), "hand-written loop", 0)
}

// whileWaiting returns the heap and stack that a waiting call holds, and how
// many goroutines there are besides the callers'.
func whileWaiting(ctx context.Context, loop looper) (bytes float64, extra int) {
	ctx, cancel := context.WithCancel(ctx)
	var failed, returned sync.WaitGroup
	defer returned.Wait()
	defer cancel()
	fail := func(context.Context) (int, error) { failed.Done(); return 0, errFlaky }

	before, goroutines := inUse(), runtime.NumGoroutine()
	failed.Add(waitingCalls)
	for range waitingCalls {
		returned.Go(func() { _, _ = loop(ctx, fail) })
	}
	failed.Wait()
	return (inUse() - before) / waitingCalls, runtime.NumGoroutine() - goroutines - waitingCalls
}

func inUse() float64 {
	time.Sleep(100 * time.Millisecond) // for the last goroutines to park, or to exit
	runtime.GC()
	runtime.GC()
	m := memory()
	return float64(m.HeapAlloc + m.StackInuse)
}
