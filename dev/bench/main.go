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
	if strings.Contains(waitingTitle, only) {
		reportWaiting(ctx)
	}
}

// contests returns every timed case. Their servers last as long as ctx.
func contests(ctx context.Context) []contest {
	return slices.Concat(coreContests(ctx), []contest{sqlContest(ctx)}, httpContests(ctx), []contest{grpcContest(ctx)})
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
