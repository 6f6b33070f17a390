package retryvet

import (
	"go/ast"
	"go/types"
	"regexp"
	"slices"
)

// checkRace finds an outer variable that both copies of a hedged call may write.
func (r *retried) checkRace() {
	if r.Types[r.call.Args[2]].IsNil() {
		return // there is no second copy
	}
	locks := 0
	r.walk(func(n ast.Node, stack []ast.Node) {
		locks += r.lockChange(n, stack)
		for target := range assignments(n) {
			if locks <= 0 && r.outer(target) && !r.isOwnElement(target) && !r.isOneCopys(n, stack) {
				r.report(n, "race", nil, "both copies of a hedged call may write %s at once, and the loser may write last: "+
					"return it from the function", types.ExprString(target))
				return
			}
		}
	})
}

// lockChange returns 1 if n takes a lock, and -1 if it gives one up for the rest of fn.
func (r *retried) lockChange(n ast.Node, stack []ast.Node) int {
	_, isSend := n.(*ast.SendStmt) // a channel may serve as a lock
	switch _, name := r.method(n); {
	case name == "Lock", name == "TryLock", name == "Acquire", isSend:
		return 1
	case name == "Unlock" && len(stack) == 2: // neither deferred, nor on one branch
		if _, isStatement := stack[1].(*ast.ExprStmt); isStatement {
			return -1
		}
	}
	return 0
}

// isOwnElement reports whether target is in an element of a slice or an array,
// at an index that may differ between the copies.
func (r *retried) isOwnElement(target ast.Expr) bool {
	for e := range r.containers(target) {
		element, ok := e.(*ast.IndexExpr)
		if !ok {
			continue
		}
		_, isMap := r.TypeOf(element.X).Underlying().(*types.Map)
		if (!isMap || e != target) && r.differs(element.Index) {
			return true
		}
	}
	return false
}

// differs reports whether e uses one of fn's own variables or calls a function.
func (r *retried) differs(e ast.Expr) bool {
	return contains(e, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		_, isCall := n.(*ast.CallExpr)
		return isCall || (ok && r.root(id) != nil && !r.outer(id))
	})
}

var elects = regexp.MustCompile(`^(CompareAndSwap|Swap|Add)`)

// isOneCopys reports whether a condition on n, or on an atomic operation, may let
// only one copy reach write.
func (r *retried) isOneCopys(write ast.Node, stack []ast.Node) bool {
	picks := func(condition ast.Node) bool {
		return condition != nil && (r.mentions(condition, r.sig.Params().At(1)) || contains(condition, func(n ast.Node) bool {
			call, ok := n.(*ast.CallExpr)
			return ok && elects.MatchString(lastName(call.Fun))
		}))
	}
	return contains(r.fn, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.IfStmt:
			returns := n.End() <= write.Pos() && slices.ContainsFunc(n.Body.List, func(s ast.Stmt) bool {
				_, ok := s.(*ast.ReturnStmt)
				return ok
			})
			return (returns || slices.Contains(stack, ast.Node(n))) && picks(n.Cond)
		case *ast.SwitchStmt:
			return holds(n, write.Pos()) && n.Tag != nil && picks(n.Tag)
		case *ast.CaseClause:
			return holds(n, write.Pos()) && slices.ContainsFunc(n.List, func(e ast.Expr) bool { return picks(e) })
		}
		return false
	})
}
