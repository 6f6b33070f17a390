package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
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
	rounds   int     // of turns, where the ratio is to the floor; 0 means slowTurns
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

// The entries take short turns in random order, so that a change in the
// machine's speed, and whatever the last turn left behind, falls on all alike.
const (
	turn      = 2 * time.Millisecond
	turns     = 1000
	warmUpFor = 50 * time.Millisecond
)

// Where the ratio is to the floor, a few percent matter, and how the scheduler
// treats a turn depends on its length. There every turn is the same few calls.
const slowTurns, slowCalls = 15_000, 4

func (c contest) measure() []result {
	entries := c.entries()
	results, calls := make([]result, len(entries)), make([]int, len(entries))
	for i, e := range entries {
		n := 16
		for c.time(e, n) < warmUpFor {
			n *= 2
		}
		before := memory().Mallocs
		calls[i] = int(int64(n) * int64(turn) / int64(c.time(e, n)))
		results[i] = result{name: e.name, allocs: float64(memory().Mallocs-before) / float64(n)}
	}
	rounds := turns
	if c.ofFloor {
		rounds, calls = cmp.Or(c.rounds, slowTurns), slices.Repeat([]int{slowCalls}, len(entries))
	}
	if c.ofFloor && c.parallel { // a turn starts goroutines, which a few calls would not pay for
		rounds, calls = rounds/10, slices.Repeat([]int{10 * slowCalls}, len(entries))
	}
	times := make([][]float64, len(entries))
	for range rounds {
		for _, i := range rand.Perm(len(entries)) {
			times[i] = append(times[i], float64(c.time(entries[i], calls[i]))/float64(calls[i]))
		}
	}
	for i := range results {
		results[i].ns = midmean(times[i])
	}
	return results
}

// midmean returns the mean of the middle half of xs.
func midmean(xs []float64) (mean float64) {
	middle := slices.Sorted(slices.Values(xs))[len(xs)/4 : len(xs)-len(xs)/4]
	for _, x := range middle {
		mean += x / float64(len(middle))
	}
	return mean
}

// time returns how long n calls take in all.
func (c contest) time(e entry, n int) time.Duration {
	workers := 1
	if c.parallel {
		workers = runtime.GOMAXPROCS(0)
	}
	share := func() {
		for range n / workers {
			e.call()
		}
	}
	var others sync.WaitGroup
	start := time.Now()
	for range workers - 1 {
		others.Go(share)
	}
	share()
	others.Wait()
	return time.Since(start)
}

func (c contest) report(results []result) {
	fmt.Printf("\n%s\n", c.title)
	for _, r := range results {
		fmt.Printf("  %-28s %10.1f ns %6.0f allocs\n", r.name, r.ns, r.allocs)
	}
	base := results[len(results)-1]
	if !c.ofFloor {
		base = slices.MinFunc(results[1:1+len(c.peers)], func(a, b result) int { return cmp.Compare(a.ns, b.ns) })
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
