package retryvet

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"slices"
)

const (
	httpHeader = "net/http.Header"
	ledgerKey  = sqlPath + ".Key"
)

var (
	keyHeader   = regexp.MustCompile(`(?i)^(x-)?idempotency-key$`)
	makesRandom = regexp.MustCompile(`^crypto/rand\.(Text|Int)$|` +
		`uuid(/v\d+)?\.(New|NewString|NewRandom|NewUUID|NewV[1467]|GenerateUUID)$`)

	// passesOn matches the functions whose result differs whenever an argument or the receiver does.
	passesOn = regexp.MustCompile(`^fmt\.Sprint|^strings\.To(Lower|Upper)$|^encoding/hex\.EncodeToString$|` +
		`^\(\*encoding/base(32|64)\.Encoding\)\.EncodeToString$|^\(\*math/big\.Int\)\.(String|Text)$|` +
		`uuid(/v\d+)?\.(Must|UUID\)\.String)$`)
)

// checkKey finds an idempotency key that is new in each attempt. The calls of a
// batch, a stream or a poll differ, so they rightly have a key each.
func (r *retried) checkKey() {
	if r.kind == batched || r.kind == resumed || r.kind == polled || r.neverRetryable() {
		return
	}
	r.walk(func(n ast.Node, stack []ast.Node) {
		key, holder := r.keyIn(n)
		if key == nil || !r.isRandom(key, 0) {
			return
		}
		if holder != nil && !r.isMadeAfresh(holder) && slices.ContainsFunc(stack, isBranch) {
			return // it may be set in the first attempt only
		}
		r.report(key, "key", nil, "each attempt makes a new idempotency key, "+
			"so the server takes a retry for another request: make the key before the call")
	})
}

// neverRetryable reports whether fn is Do's, and says in every return that it is not to run again.
func (r *retried) neverRetryable() bool {
	return r.sig.Results().Len() == 3 && !contains(r.fn.Body, func(n ast.Node) bool {
		ret, ok := n.(*ast.ReturnStmt)
		return ok && (len(ret.Results) != 3 || r.Types[ret.Results[1]].Value != constant.MakeBool(false))
	})
}

func isBranch(n ast.Node) bool {
	switch n.(type) {
	case *ast.IfStmt, *ast.SwitchStmt:
		return true
	}
	return false
}

// isMadeAfresh reports whether holder is part of a variable of fn's own, which is
// no other name for one that outlives it.
func (r *retried) isMadeAfresh(holder ast.Expr) bool {
	for e := range r.containers(holder) {
		if r.outer(r.valueOf(e)) {
			return false
		}
	}
	return r.root(holder) != nil
}

// keyIn returns what n makes an idempotency key, or nil. holder is the header or
// the Key that n changes, or nil if n makes a new one.
func (r *retried) keyIn(n ast.Node) (key, holder ast.Expr) {
	switch n := n.(type) {
	case *ast.CallExpr:
		receiver, name := r.method(n)
		if (name == "Set" || name == "Add") && typeName(r.TypeOf(receiver)) == httpHeader && r.isKeyHeader(n.Args[0]) {
			return n.Args[1], receiver
		}
	case *ast.CompositeLit:
		return r.keyInLiteral(n), nil
	}
	for target, value := range assignments(n) {
		switch target := target.(type) {
		case *ast.IndexExpr:
			if typeName(r.TypeOf(target.X)) == httpHeader && r.isKeyHeader(target.Index) {
				return value, target.X
			}
		case *ast.SelectorExpr:
			if target.Sel.Name == "ID" && typeName(r.TypeOf(target.X)) == ledgerKey {
				return value, target.X
			}
		}
	}
	return nil, nil
}

func (r *retried) keyInLiteral(lit *ast.CompositeLit) ast.Expr {
	switch typeName(r.TypeOf(lit)) {
	case ledgerKey:
		return fieldOf(lit, "ID")
	case httpHeader:
		for _, e := range lit.Elts {
			if pair, ok := e.(*ast.KeyValueExpr); ok && r.isKeyHeader(pair.Key) {
				return pair.Value
			}
		}
	}
	return nil
}

func (r *retried) isKeyHeader(name ast.Expr) bool {
	value := r.Types[name].Value
	return value != nil && value.Kind() == constant.String && keyHeader.MatchString(constant.StringVal(value))
}

// isRandom reports whether e holds a random value that a run of fn has made.
func (r *retried) isRandom(e ast.Expr, depth int) bool {
	random := func(e ast.Expr) bool { return e != nil && depth < maxSteps && r.isRandom(e, depth+1) }
	switch e := ast.Unparen(e).(type) {
	case *ast.BinaryExpr:
		return e.Op == token.ADD && (random(e.X) || random(e.Y))
	case *ast.SliceExpr:
		return random(e.X)
	case *ast.CompositeLit: // a header's values
		return len(e.Elts) == 1 && random(e.Elts[0])
	case *ast.CallExpr:
		receiver, _ := r.method(e)
		passes := r.Types[e.Fun].IsType() || passesOn.MatchString(r.calleeName(e))
		if makesRandom.MatchString(r.calleeName(e)) {
			return true
		}
		return passes && (random(receiver) || slices.ContainsFunc(e.Args, random))
	case *ast.Ident:
		return r.root(e) != nil && !r.outer(e) && (r.isFilledAtRandom(e) || random(r.onlySource(e)))
	}
	return false
}

// onlySource returns the expression or the call that gives id its one value, or nil.
func (r *retried) onlySource(id *ast.Ident) (source ast.Expr) {
	values := r.valuesOf(id)
	if len(values) != 1 {
		return nil
	}
	source = values[0]
	for n := range ast.Preorder(r.fn) { // as in id, err := uuid.NewV7()
		assign, ok := n.(*ast.AssignStmt)
		if ok && len(assign.Lhs) == 2 && len(assign.Rhs) == 1 && r.same(assign.Lhs[0], id) {
			source = assign.Rhs[0]
		}
	}
	return source
}

// isFilledAtRandom reports whether fn gives id, which is its own buffer, to rand.Read.
func (r *retried) isFilledAtRandom(id *ast.Ident) bool {
	_, isArray := r.TypeOf(id).Underlying().(*types.Array)
	return (isArray || r.builtin(r.valueOf(id), "make") != nil) && contains(r.fn, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		return ok && r.calleeName(call) == "crypto/rand.Read" && r.mentions(call, r.root(id))
	})
}
