// Command bench times retrykit beside its peers, and prints the ratios.
//
// With an argument, it runs only the cases whose title contains it.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
)

func main() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	only := strings.Join(os.Args[1:], " ")

	fmt.Printf("%s %s/%s, %d cores\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0))
	for _, c := range contests(ctx) {
		if strings.Contains(c.title, only) {
			c.report(c.measure())
		}
	}
	for _, r := range reports {
		if strings.Contains(r.title, only) {
			fmt.Printf("\n%s\n", r.title)
			r.print(ctx)
		}
	}
}

// reports are the cases that are measured in a way of their own.
var reports = []struct {
	title string
	print func(context.Context)
}{
	{"download: 1 GiB on loopback, with Resume", reportDownloads},
	{"stream: 1,000,000 breaks", reportBreaks},
	{"batch: 100,000 items, beside 10,000", reportBatches},
	{"batch: 1,000,000 items, 25 per call, beside 100,000", reportInBatches},
	{"ledger: Once and Purge on PostgreSQL", reportLedger},
	{"jobs: one that succeeds, on River and PostgreSQL", reportJobs},
	{"matchers: trees of 100,000 errors, beside 10,000", reportTrees},
	{"100,000 calls waiting at once", reportWaiting},
}

// contests returns every timed case. Their servers last as long as ctx.
func contests(ctx context.Context) []contest {
	return slices.Concat(coreContests(ctx), shapeContests(ctx), []contest{sqlContest(ctx)}, httpContests(ctx), []contest{grpcContest(ctx)})
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func expect(rightResult bool) {
	if !rightResult {
		panic("wrong result")
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
