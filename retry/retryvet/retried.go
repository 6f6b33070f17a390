package retryvet

import (
	"go/ast"
	"go/token"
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

// A retried is a function literal, and the call that retries it.
type retried struct {
	*checker
	kind kind
	call *ast.CallExpr
	fn   *ast.FuncLit
	sig  *types.Signature // fn's
	decl ast.Node         // the top-level declaration that holds both
}

// retriedBy returns nil unless call is one of ours, with a literal.
func (c *checker) retriedBy(call *ast.CallExpr, decl ast.Node) *retried {
	shape, ok := shapes[c.calleeName(call)]
	if !ok || shape.fn >= len(call.Args) {
		return nil
	}
	r := &retried{checker: c, kind: shape.kind, call: call, decl: decl}
	r.fn, ok = r.valueOf(call.Args[shape.fn]).(*ast.FuncLit)
	if !ok {
		return nil
	}
	r.sig = c.TypeOf(r.fn).(*types.Signature)
	return r
}

// runsAgain is false for a call whose policy is written out with Attempts: 1,
// unless it may be hedged.
func (r *retried) runsAgain() bool {
	policy, ok := r.valueOf(r.call.Args[1]).(*ast.CompositeLit)
	mayBeHedged := r.kind == hedged && !r.Types[r.call.Args[2]].IsNil()
	return !ok || mayBeHedged || !r.isOne(fieldOf(policy, "Attempts"))
}

// maxSteps bounds a search through variables, which may be given each other's values.
const maxSteps = 10

// valueOf looks through conversions, and through local variables that are given
// a value just once.
func (r *retried) valueOf(e ast.Expr) ast.Expr {
	for range maxSteps {
		e = ast.Unparen(e)
		if call, ok := e.(*ast.CallExpr); ok && r.Types[call.Fun].IsType() {
			e = call.Args[0]
			continue
		}
		id, ok := e.(*ast.Ident)
		if !ok {
			break
		}
		values := r.valuesOf(id)
		if len(values) != 1 || values[0] == nil {
			break
		}
		e = values[0]
	}
	return e
}

// valuesOf returns all that a local variable is given, with nil for a value that
// is no expression of its own.
func (r *retried) valuesOf(id *ast.Ident) (values []ast.Expr) {
	v, ok := r.Uses[id].(*types.Var)
	if !ok || v.Kind() != types.LocalVar {
		return nil
	}
	for n := range ast.Preorder(r.decl) {
		for target, value := range assignments(n) {
			if id, ok := target.(*ast.Ident); ok && r.ObjectOf(id) == v {
				values = append(values, value)
			}
		}
		if addr, ok := n.(*ast.UnaryExpr); ok && addr.Op == token.AND && r.same(addr.X, id) {
			values = append(values, nil)
		}
	}
	return values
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
