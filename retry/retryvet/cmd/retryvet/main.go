// Command retryvet finds bugs in retry loops, and in functions given to retrykit.
// It runs by itself, as a go tool, or under go vet -vettool:
//
//	retryvet ./...
package main

import (
	"golang.org/x/tools/go/analysis/singlechecker"

	"github.com/retrykit/retrykit/retry/retryvet"
)

func main() { singlechecker.Main(retryvet.Analyzer) }
