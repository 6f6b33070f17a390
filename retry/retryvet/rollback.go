package retryvet

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
)

// checkRollback finds a transaction body that adds to an outer variable.
func (r *retried) checkRollback() {
	r.walk(func(n ast.Node, stack []ast.Node) {
		for target, value := range assignments(n) {
			grows, byOne := r.growth(n, target, value)
			if !grows || !r.outer(target) || (byOne && !slices.ContainsFunc(stack, isLoop)) || r.describesAttempts(target) {
				continue
			}
			resets := func(other ast.Node) bool { return r.resets(other, target) }
			resetsFirst := func(other ast.Node) bool { return other.End() <= n.Pos() && resets(other) }
			if !contains(r.fn, resetsFirst) && !r.elsewhere(resets) {
				r.report(n, "rollback", nil, "%[1]s keeps what a rolled-back attempt added, so a retry adds it again: "+
					"build it inside the body and return it from retrysql.DoValue, or reset %[1]s first", types.ExprString(target))
			}
		}
	})
}

func isLoop(n ast.Node) bool {
	switch n.(type) {
	case *ast.ForStmt, *ast.RangeStmt:
		return true
	}
	return false
}

// growth reports whether statement n adds to target, and whether by just one, as
// a count of attempts does.
func (r *retried) growth(n ast.Node, target, value ast.Expr) (grows, byOne bool) {
	switch n := n.(type) {
	case *ast.IncDecStmt:
		return true, true
	case *ast.AssignStmt:
		if n.Tok == token.ADD_ASSIGN || n.Tok == token.SUB_ASSIGN {
			return true, r.isOne(n.Rhs[0])
		}
	}
	sum, ok := ast.Unparen(value).(*ast.BinaryExpr)
	if ok && (sum.Op == token.ADD || sum.Op == token.SUB) && r.same(sum.X, target) {
		return true, r.isOne(sum.Y)
	}
	args := r.builtin(ast.Unparen(value), "append")
	return len(args) > 1 && r.same(args[0], target), false
}

var aboutAttempts = regexp.MustCompile(`(?i)attempt|retr(y|ies)|^tries$`)

// describesAttempts reports whether target is meant to span the attempts: a list
// of their errors or times, or a sum of their durations.
func (r *retried) describesAttempts(target ast.Expr) bool {
	t := r.TypeOf(target)
	if list, ok := t.Underlying().(*types.Slice); ok {
		t = list.Elem()
	}
	return isError(t) || isDuration(t) || aboutAttempts.MatchString(lastName(target))
}

var resetting = regexp.MustCompile(`(?i)reset|clear|init|truncate|reload|refresh`)

// resets reports whether n may give target a value that owes nothing to an
// earlier attempt.
func (r *retried) resets(n ast.Node, target ast.Expr) bool {
	for other, value := range assignments(n) {
		if grows, _ := r.growth(n, other, value); !grows && (r.within(target, other) || r.sameCollection(target, other)) {
			return true
		}
	}
	if addr, ok := n.(*ast.UnaryExpr); ok && addr.Op == token.AND {
		return r.within(target, addr.X) // as in Scan(&total)
	}
	call, ok := n.(*ast.CallExpr)
	if !ok {
		return false
	}
	if receiver, name := r.method(call); resetting.MatchString(name) && r.within(target, receiver) {
		return true
	}
	return slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
		if !r.within(target, arg) {
			return false
		}
		_, isPointer := r.TypeOf(arg).Underlying().(*types.Pointer) // as in Get(ctx, key, account)
		return isPointer || resetting.MatchString(lastName(call.Fun)) || r.builtin(call, "delete") != nil
	})
}

// sameCollection reports whether a and b are elements of one slice or map.
func (r *retried) sameCollection(a, b ast.Expr) bool {
	x, xOK := a.(*ast.IndexExpr)
	y, yOK := b.(*ast.IndexExpr)
	return xOK && yOK && r.same(x.X, y.X)
}
