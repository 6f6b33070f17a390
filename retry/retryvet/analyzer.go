// Package retryvet finds the bugs that show only when something is retried. It reports
// only what is very likely a bug, and each diagnostic has a category.
//
// In a loop written by hand that retries or polls, in any program:
//
//	exhausted  it returns a nil error when its attempts or its time are used up
//	cause      it returns an error that holds none of its failures, and has not logged them
//	sleep      it waits in time.Sleep, although a context is in scope
//	lastwait   it waits after its last attempt
//	spin       it goes round again after its context has ended
//
// In calls of retrykit, and the function literals that they are given:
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
//	foreign   fn returns another library's mark, which would be retried
//	compare   == or a type assertion on an error that giving up has wrapped
//
// The flag -disable takes a list of categories, as in -disable=sleep,lastwait.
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
	"sync"

	"golang.org/x/tools/go/analysis"
)

// Analyzer runs all the checks.
var Analyzer = &analysis.Analyzer{
	Name: "retryvet",
	Doc:  "find bugs in retry loops, and in functions that are retried by retrykit",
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
	c := newChecker(pass)
	usesUs := slices.ContainsFunc(pass.Pkg.Imports(), isOurs)
	for _, file := range pass.Files {
		if usesUs {
			c.checkCalls(file)
		}
		isTest := strings.HasSuffix(pass.Fset.File(file.FileStart).Name(), "_test.go")
		if !isTest && !ast.IsGenerated(file) {
			c.checkLoops(file)
		}
	}
	return nil, nil
}

func (c *checker) checkCalls(file *ast.File) {
	ast.PreorderStack(file, nil, func(n ast.Node, stack []ast.Node) bool {
		c.checkUnit(n, stack)
		if call, ok := n.(*ast.CallExpr); ok {
			c.checkSharedOptions(call)
			if r := c.retriedBy(call, stack[1]); r != nil {
				r.check(stack)
			}
		}
		return true
	})
}

func (r *retried) check(stack []ast.Node) {
	r.checkShared()
	r.checkCompare(stack)
	if r.fn == nil {
		return
	}
	r.checkContext()
	r.checkLifetime()
	if r.runsAgain() {
		r.checkReader()
		r.checkKey()
		r.checkForeign()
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

	// Each of these walks the whole package, once.
	index            func() variableIndex
	markedPermanent  func() map[string]bool
	readsForeignMark func() bool
}

func newChecker(pass *analysis.Pass) *checker {
	c := &checker{Info: pass.TypesInfo, pass: pass, reported: map[finding]bool{}}
	c.index = sync.OnceValue(c.indexVariables)
	c.markedPermanent = sync.OnceValue(c.findMarkedPermanent)
	c.readsForeignMark = sync.OnceValue(c.findForeignMarkReader)
	return c
}

type finding struct {
	pos      token.Pos
	category string
}

func (c *checker) report(at ast.Node, category string, fixes []analysis.SuggestedFix, format string, args ...any) {
	if key := (finding{at.Pos(), category}); !c.reported[key] && !slices.Contains(disabled, category) {
		c.reported[key] = true
		c.pass.Report(analysis.Diagnostic{
			Pos: at.Pos(), End: at.End(), Category: category, Message: fmt.Sprintf(format, args...), SuggestedFixes: fixes,
		})
	}
}
