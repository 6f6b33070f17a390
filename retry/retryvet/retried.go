package retryvet

import (
	"go/ast"
	"go/types"
	"regexp"
)

type kind int

const (
	plain kind = iota
	batched
	polled
	transaction
	hedged
	resumed // fn opens something that lives as long as fn's context
)

// A shape says what a call does with its function, which is argument number fn.
type shape struct {
	kind kind
	fn   int
}

var shapes = map[string]shape{
	retryPath + ".Do":        {plain, 2},
	retryPath + ".DoValue":   {plain, 2},
	retryPath + ".Run":       {plain, 2},
	retryPath + ".Batch":     {batched, 3},
	retryPath + ".InBatches": {batched, 4},
	retryPath + ".Until":     {polled, 3},
	retryPath + ".Hedged":    {hedged, 3},
	retryPath + ".NewReader": {resumed, 2},
	retryPath + ".Stream":    {resumed, 3},
	grpcPath + ".Stream":     {resumed, 3},
	sqlPath + ".DoValue":     {transaction, 3},
	sqlPath + ".Once":        {transaction, 4},
	sqlPath + ".Run":         {transaction, 3},
}

// A retried is a call of ours, and the function that it retries.
type retried struct {
	*checker
	kind kind
	call *ast.CallExpr
	fn   *ast.FuncLit     // nil unless it is a literal
	sig  *types.Signature // fn's
	decl ast.Node         // the top-level declaration that holds both
}

// retriedBy returns nil unless call is one of ours.
func (c *checker) retriedBy(call *ast.CallExpr, decl ast.Node) *retried {
	shape, ok := shapes[c.calleeName(call)]
	if !ok || shape.fn >= len(call.Args) {
		return nil
	}
	r := &retried{checker: c, kind: shape.kind, call: call, decl: decl}
	if fn, ok := c.valueOf(call.Args[shape.fn]).(*ast.FuncLit); ok {
		r.fn = fn
		r.sig = c.TypeOf(fn).(*types.Signature)
	}
	return r
}

// runsAgain is false for a call whose policy is written out with Attempts: 1,
// unless it may be hedged.
func (r *retried) runsAgain() bool {
	policy, ok := r.valueOf(r.call.Args[1]).(*ast.CompositeLit)
	mayBeHedged := r.kind == hedged && !r.Types[r.call.Args[2]].IsNil()
	return !ok || mayBeHedged || !r.isOne(fieldOf(policy, "Attempts"))
}

// outer reports whether e is, or is part of, a variable that outlives a run of fn.
func (r *retried) outer(e ast.Expr) bool {
	v := r.root(e)
	return v != nil && !holds(r.fn, v.Pos())
}

var runsLater = regexp.MustCompile(`(?i)commit|rollback|after|defer|finish|cleanup|hook|trigger|once|lock`)

// walk visits what a run of fn itself is likely to execute. It leaves out go
// statements, literals that are only stored, and callbacks that by their
// callee's name run later, once, or under a lock.
func (r *retried) walk(visit func(n ast.Node, stack []ast.Node)) {
	ast.PreorderStack(r.fn.Body, nil, func(n ast.Node, stack []ast.Node) bool {
		switch n.(type) {
		case *ast.GoStmt:
			return false
		case *ast.FuncLit:
			call, ok := stack[len(stack)-1].(*ast.CallExpr)
			if !ok {
				return false
			}
			isPutOff := runsLater.MatchString(lastName(call.Fun)) || r.calleeName(call) == "(*sync.Once).Do"
			if isPutOff && call.Fun != n {
				return false
			}
		}
		visit(n, stack)
		return true
	})
}

// elsewhere reports whether found holds for a node in another literal of the same
// declaration, such as an OnRetry hook or a helper that fn calls.
func (r *retried) elsewhere(found func(ast.Node) bool) bool {
	for n := range ast.Preorder(r.decl) {
		if lit, ok := n.(*ast.FuncLit); ok && !holds(r.fn, lit.Pos()) && !holds(lit, r.fn.Pos()) && contains(lit, found) {
			return true
		}
	}
	return false
}
