package main

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
)

// A contest times several ways of doing the same work.
type contest struct {
	title    string
	ours     func()
	peers    []entry
	floor    entry   // the work without a library; may be absent
	bar      float64 // the most that ours may take, as a ratio; 0 is no bar
	ofFloor  bool    // the ratio is to the floor, not to the fastest peer
	parallel bool    // from all cores at once
}

type entry struct {
	name string
	call func()
}

type result struct {
	name       string
	ns, allocs float64
}

func (c contest) entries() []entry {
	entries := append([]entry{{"retrykit", c.ours}}, c.peers...)
	if c.floor.call != nil {
		entries = append(entries, c.floor)
	}
	return entries
}

// The entries take short turns, so that a change in the machine's speed falls
// on all alike, and each is judged by its median turn.
const (
	turns = 201
	turn  = 10 * time.Millisecond
)

func (c contest) measure() []result {
	entries := c.entries()
	calls, times := make([]int, len(entries)), make([][]float64, len(entries))
	for i, e := range entries {
		n := 16
		for c.time(e, n) < turn {
			n += n / 2
		}
		calls[i] = n
	}
	for round := range turns {
		for j := range entries {
			i := (round + j) % len(entries)
			times[i] = append(times[i], float64(c.time(entries[i], calls[i]))/float64(calls[i]))
		}
	}
	results := make([]result, len(entries))
	for i, e := range entries {
		slices.Sort(times[i])
		before := memory().Mallocs
		c.time(e, calls[i])
		results[i] = result{e.name, times[i][turns/2], float64(memory().Mallocs-before) / float64(calls[i])}
	}
	return results
}

// time returns how long n calls take in all.
func (c contest) time(e entry, n int) time.Duration {
	workers := 1
	if c.parallel {
		workers = runtime.GOMAXPROCS(0)
	}
	var wg sync.WaitGroup
	start := time.Now()
	for range workers {
		wg.Go(func() {
			for range n / workers {
				e.call()
			}
		})
	}
	wg.Wait()
	return time.Since(start)
}

func (c contest) report(results []result) {
	fmt.Printf("\n%s\n", c.title)
	for _, r := range results {
		fmt.Printf("  %-28s %10.1f ns %6.0f allocs\n", r.name, r.ns, r.allocs)
	}
	base := results[len(results)-1]
	if !c.ofFloor {
		base = slices.MinFunc(results[1:1+len(c.peers)], func(a, b result) int { return int(1000 * (a.ns - b.ns)) })
	}
	printRatio(results[0].ns/base.ns, base.name, c.bar)
}

func printRatio(ratio float64, to string, bar float64) {
	fmt.Printf("  ratio to %s: %.3f", to, ratio)
	switch {
	case bar == 0:
	case ratio <= bar:
		fmt.Printf(" (within %g)", bar)
	default:
		fmt.Printf(" (OVER %g)", bar)
	}
	fmt.Println()
}

func memory() (m runtime.MemStats) {
	runtime.ReadMemStats(&m)
	return m
}
