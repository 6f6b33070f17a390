package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// A cost is what one piece of work takes.
type cost struct{ seconds, bytes float64 }

func costOf(work func()) cost {
	var times []float64
	var bytes uint64
	for range 12 {
		before, start := memory().TotalAlloc, time.Now()
		work()
		times, bytes = append(times, time.Since(start).Seconds()), memory().TotalAlloc-before
	}
	return cost{midmean(times), float64(bytes)}
}

// reportGrowth prints the cost at a size, as a ratio to that at a tenth of it.
func reportGrowth(name string, size int, prepare func(n int) func()) {
	runtime.GC()
	small, large := costOf(prepare(size/10)), costOf(prepare(size))
	fmt.Printf("  %-40s %8.1f ms, %4.1f times the time", name, 1000*large.seconds, large.seconds/small.seconds)
	if small.bytes > 10_000 {
		fmt.Printf(", %4.1f times the memory", large.bytes/small.bytes)
	}
	fmt.Println()
}

func reportTrees(context.Context) {
	// A collection shrinks the stack, and then the deep trees would time its growth.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	matchers := map[string]retry.Matcher{
		"Is, As, Where, GaveUp": retry.Any(retry.Is(io.EOF), retry.As[*fs.PathError](),
			retry.Where(func(*fs.PathError) bool { return true }), retry.All(retry.GaveUp, retry.Not(retry.GaveUp))),
		"retry.Transient": retry.Transient, "retryhttp.Transient": retryhttp.Transient, "retrysql.Transient": retrysql.Transient,
	}
	for _, name := range slices.Sorted(maps.Keys(matchers)) {
		for _, shape := range slices.Sorted(maps.Keys(testutil.Trees)) {
			reportGrowth(name+", "+shape, 100_000, func(n int) func() {
				err := testutil.Trees[shape](n, func() error { return errFlaky })
				return func() { expect(!matchers[name](err)) }
			})
		}
	}
}

func reportBatches(ctx context.Context) {
	p := retry.Policy{Attempts: 2, Backoff: retry.Constant(0)}
	// batch fails all but the first stored(n) of a round's n items.
	batch := func(n int, stored func(int) int) func() error {
		items, answers := make([]int, n), make([]retry.Result[int], n)
		fn := func(_ context.Context, pending []int) ([]retry.Result[int], error) {
			for i := range pending {
				answers[i].Err = []error{nil, errFlaky}[min(max(i+1-stored(len(pending)), 0), 1)]
			}
			return answers[:len(pending)], nil
		}
		return func() error { _, err := retry.Batch(ctx, p, items, fn); return err }
	}

	succeeds := batch(1000, func(n int) int { return n })
	before := memory().Mallocs
	for range 100 {
		check(succeeds())
	}
	fmt.Printf("  1,000 items that all succeed: %d allocations\n", (memory().Mallocs-before)/100)
	reportGrowth("half of those pending fail each round", 100_000, func(n int) func() {
		run := batch(n, func(n int) int { return (n + 1) / 2 })
		return func() { check(run()) }
	})
	var err error
	reportGrowth("errors.Is, when all have failed", 100_000, func(n int) func() {
		err = batch(n, func(int) int { return 0 })()
		return func() { expect(!errors.Is(err, io.EOF)) }
	})
	fmt.Printf("  its message has %d bytes\n", len(err.Error()))
}

func reportInBatches(ctx context.Context) {
	p := retry.Policy{Backoff: retry.Constant(0)}
	reportGrowth("every second call fails", 1_000_000, func(n int) func() {
		items, answers, calls := make([]int, n), make([]retry.Result[int], 25), 0
		return func() {
			must(retry.InBatches(ctx, p, items, len(answers), func(_ context.Context, pending []int) ([]retry.Result[int], error) {
				calls++
				if calls%2 == 0 {
					return nil, errFlaky
				}
				return answers[:len(pending)], nil
			}))
		}
	})
}
