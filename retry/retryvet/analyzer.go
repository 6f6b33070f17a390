// Package retryvet finds the bugs that show only when a function is retried. It
// reads the function literals that are given to retrykit's calls, and reports
// only what is very likely a bug. Each diagnostic has one of these categories:
//
//	rollback  a transaction body adds to an outer variable
//	outside   a transaction body runs a statement on the pool
//	reader    a retry would find an outer io.Reader empty
//	context   fn passes on the outer context, and never uses its own
//	race      both copies of a hedged call write one variable
//	lifetime  a response or rows are returned from where they cannot be read
//	unit      a duration is a bare number, which counts nanoseconds
//	key       fn makes a new idempotency key for each attempt
//	shared    a Budget or a Hedge is made for one call only
//
// The command is in cmd/retryvet. The package is a golangci-lint module plugin too.
package retryvet

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// Analyzer runs all the checks.
var Analyzer = &analysis.Analyzer{
	Name: "retryvet",
	Doc:  "find bugs that show only when a function is retried by retrykit",
	URL:  "https://pkg.go.dev/" + retryPath + "/retryvet",
	Run:  run,
}

const (
	retryPath = "github.com/retrykit/retrykit/retry"
	sqlPath   = retryPath + "/retrysql"
	testPath  = retryPath + "/retrytest"
	grpcPath  = retryPath + "/retrygrpc"
)

func isOurs(pkg *types.Package) bool {
	return pkg != nil && (pkg.Path() == retryPath || strings.HasPrefix(pkg.Path(), retryPath+"/"))
}

func run(pass *analysis.Pass) (any, error) {
	if !slices.ContainsFunc(pass.Pkg.Imports(), isOurs) {
		return nil, nil
	}
	c := &checker{Info: pass.TypesInfo, pass: pass, reported: map[finding]bool{}}
	for _, file := range pass.Files {
		ast.PreorderStack(file, nil, func(n ast.Node, stack []ast.Node) bool {
			c.checkUnit(n, stack)
			if call, ok := n.(*ast.CallExpr); ok {
				c.checkShared(call)
				if r := c.retriedBy(call, stack[1]); r != nil {
					r.check()
				}
			}
			return true
		})
	}
	return nil, nil
}

func (r *retried) check() {
	r.checkContext()
	r.checkLifetime()
	if r.runsAgain() {
		r.checkReader()
		r.checkKey()
	}
	switch r.kind {
	case transaction:
		if r.runsAgain() {
			r.checkRollback()
		}
		r.checkOutside()
	case hedged:
		r.checkRace()
	}
}

// A checker is the analysis of one package.
type checker struct {
	*types.Info
	pass     *analysis.Pass
	reported map[finding]bool // one literal may be given to several calls
}

type finding struct {
	pos      token.Pos
	category string
}

func (c *checker) report(at ast.Node, category string, fixes []analysis.SuggestedFix, format string, args ...any) {
	if key := (finding{at.Pos(), category}); !c.reported[key] {
		c.reported[key] = true
		c.pass.Report(analysis.Diagnostic{
			Pos: at.Pos(), End: at.End(), Category: category, Message: fmt.Sprintf(format, args...), SuggestedFixes: fixes,
		})
	}
}
