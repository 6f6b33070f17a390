package retryvet

import (
	"go/ast"
	"go/types"
	"regexp"
)

var (
	foreignMark = regexp.MustCompile(`^(github\.com/|gopkg\.in/)` +
		`(cenkalti/backoff([/.]v\d+)?\.Permanent(Error)?|avast/retry-go(/v\d+)?\.Unrecoverable)$`)
	foreignMarkReader = regexp.MustCompile(`^(PermanentError|IsRecoverable)$`)
)

// checkForeign finds another library's way of saying "do not retry", which means nothing to us.
func (r *retried) checkForeign() {
	for n := range outsideFuncs(r.fn.Body) {
		ret, ok := n.(*ast.ReturnStmt)
		if !ok || len(ret.Results) == 0 || r.votesToStop(ret) {
			continue
		}
		if mark := r.foreignMarkIn(ret.Results[len(ret.Results)-1]); mark != nil && !r.readsForeignMark() {
			r.report(mark, "foreign", nil, "%s is another library's mark, so this error is retried: use retry.Permanent",
				types.ExprString(mark))
		}
	}
}

func (r *retried) votesToStop(ret *ast.ReturnStmt) bool {
	return r.calleeName(r.call) == retryPath+".Do" && len(ret.Results) == 3 && lastName(ret.Results[1]) != "true"
}

// foreignMarkIn returns the function or type with which err is marked, or nil.
func (r *retried) foreignMarkIn(err ast.Expr) ast.Expr {
	for n := range outsideFuncs(r.valueOf(err)) {
		switch n := n.(type) {
		case *ast.CallExpr:
			if name := r.calleeName(n); name == retryPath+".Permanent" {
				return nil
			} else if foreignMark.MatchString(name) {
				return n.Fun
			}
		case *ast.CompositeLit:
			if foreignMark.MatchString(typeName(r.TypeOf(n))) {
				return n.Type
			}
		}
	}
	return nil
}

// findForeignMarkReader reports whether the package looks for such marks anywhere, as an If might.
func (c *checker) findForeignMarkReader() (reads bool) {
	for _, file := range c.pass.Files {
		ast.PreorderStack(file, nil, func(n ast.Node, stack []ast.Node) bool {
			if sel, ok := n.(*ast.SelectorExpr); ok && foreignMarkReader.MatchString(sel.Sel.Name) {
				_, isMade := stack[len(stack)-1].(*ast.CompositeLit)
				reads = reads || !isMade
			}
			return !reads
		})
	}
	return reads
}
