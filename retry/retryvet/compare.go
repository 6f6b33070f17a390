package retryvet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// theseDoNotUnwrap maps the functions that look only at the error itself to what they stand for.
var theseDoNotUnwrap = map[string]string{
	"os.IsNotExist": "fs.ErrNotExist", "os.IsExist": "fs.ErrExist", "os.IsPermission": "fs.ErrPermission",
}

// checkCompare finds a test of a call's error that fails once the call has given up.
func (r *retried) checkCompare(stack []ast.Node) {
	assignment, ok := stack[len(stack)-1].(*ast.AssignStmt)
	if !ok || len(assignment.Rhs) != 1 {
		return
	}
	err := r.variable(assignment.Lhs[len(assignment.Lhs)-1])
	if err == nil || !isError(err.Type()) {
		return
	}
	for n := range ast.Preorder(stack[len(stack)-2]) {
		if n.Pos() < assignment.End() {
			continue
		}
		for target := range assignments(n) {
			if r.variable(target) == err {
				return
			}
		}
		if targets, remedy := r.testOf(err, n); slices.ContainsFunc(targets, r.mayWrap) {
			r.report(n, "compare", nil, "giving up wraps the error, so this test of %s then fails: use %s", err.Name(), remedy)
		}
	}
}

// testOf returns what n compares err with, if it does so without unwrapping.
func (c *checker) testOf(err *types.Var, n ast.Node) (targets []ast.Expr, remedy string) {
	switch n := n.(type) {
	case *ast.BinaryExpr:
		if n.Op != token.EQL && n.Op != token.NEQ {
			break
		}
		if c.variable(n.X) == err {
			return []ast.Expr{n.Y}, "errors.Is"
		}
		if c.variable(n.Y) == err {
			return []ast.Expr{n.X}, "errors.Is"
		}
	case *ast.SwitchStmt:
		if c.variable(n.Tag) == err {
			return casesOf(n.Body), "errors.Is"
		}
	case *ast.TypeAssertExpr:
		if c.variable(n.X) == err && n.Type != nil {
			return []ast.Expr{n.Type}, "errors.As"
		}
	case *ast.TypeSwitchStmt:
		if c.mentions(n.Assign, err) {
			return casesOf(n.Body), "errors.As"
		}
	case *ast.CallExpr:
		if target, ok := theseDoNotUnwrap[c.calleeName(n)]; ok && c.variable(n.Args[0]) == err {
			return []ast.Expr{n.Fun}, "errors.Is with " + target
		}
	}
	return nil, ""
}

func casesOf(body *ast.BlockStmt) (cases []ast.Expr) {
	for _, clause := range body.List {
		cases = append(cases, clause.(*ast.CaseClause).List...)
	}
	return cases
}

// mayWrap is false where target is likely to be an error that is not retried, which
// comes back as it is.
func (r *retried) mayWrap(target ast.Expr) bool {
	name := strings.TrimPrefix(types.ExprString(target), "*")
	names := func(root ast.Node) bool {
		return contains(root, func(n ast.Node) bool {
			expr, ok := n.(ast.Expr)
			return ok && types.ExprString(expr) == name
		})
	}
	v := r.root(target)
	switch {
	case r.Types[target].IsNil(), typeName(r.TypeOf(target)) == retryPath+".Error":
		return false
	case v != nil && (isOurs(v.Pkg()) || v.Pkg().Path() == "context"):
		return v.Pkg().Path() != sqlPath
	case r.fn != nil && names(r.fn) && r.mayStopItself(), r.markedPermanent()[name]:
		return false
	}
	var chosen ast.Expr
	if policy, ok := r.valueOf(r.call.Args[1]).(*ast.CompositeLit); ok {
		chosen = fieldOf(policy, "If")
	}
	if chosen == nil {
		return r.kind != transaction
	}
	return names(chosen) && !strings.Contains(types.ExprString(chosen), "Not(")
}

func (r *retried) mayStopItself() bool {
	return r.calleeName(r.call) == retryPath+".Do" || contains(r.fn, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		return ok && r.calleeName(call) == retryPath+".Permanent"
	})
}

// findMarkedPermanent returns the text of every expression in an argument of retry.Permanent.
func (c *checker) findMarkedPermanent() map[string]bool {
	marked := map[string]bool{}
	for _, file := range c.pass.Files {
		for n := range ast.Preorder(file) {
			call, ok := n.(*ast.CallExpr)
			if !ok || c.calleeName(call) != retryPath+".Permanent" {
				continue
			}
			for part := range ast.Preorder(call) {
				if expr, ok := part.(ast.Expr); ok {
					marked[types.ExprString(expr)] = true
				}
			}
		}
	}
	return marked
}
