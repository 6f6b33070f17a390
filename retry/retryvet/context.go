package retryvet

import (
	"go/ast"
	"go/types"
	"regexp"
	"slices"

	"golang.org/x/tools/go/analysis"
)

// onlyReadsValues matches the functions that a context's end means nothing to.
var onlyReadsValues = regexp.MustCompile(`From(Incoming|Outgoing)?(Context|Ctx)|` +
	`^(Get|With)?Logger$|^(Ctx|Log|L|G|Cause|WithoutCancel)$`)

// checkContext finds an fn that its own context cannot stop.
func (r *retried) checkContext() {
	outer := r.call.Args[0]
	own := r.sig.Params().At(0)
	if !r.outer(outer) || r.mentions(r.fn.Body, own) || r.mayNeedOuterContext() {
		return
	}
	var passed ast.Expr
	r.walk(func(n ast.Node, _ []ast.Node) {
		call, ok := n.(*ast.CallExpr)
		if !ok || passed != nil || r.Types[call].IsVoid() || onlyReadsValues.MatchString(lastName(call.Fun)) {
			return
		}
		if i := slices.IndexFunc(call.Args, func(arg ast.Expr) bool { return r.same(arg, outer) }); i >= 0 {
			passed = call.Args[i]
		}
	})
	if passed != nil {
		r.report(passed, "context", r.shadow(passed),
			"%s is the outer context, so AttemptTimeout and hedging cannot stop this attempt: "+
				"pass on the context that the function is given", types.ExprString(passed))
	}
}

// mayNeedOuterContext reports whether fn returns something that is read or closed
// later, which the end of an attempt's context would cut off.
func (r *retried) mayNeedOuterContext() bool {
	if (r.kind != plain && r.kind != polled) || r.sig.Results().Len() < 2 {
		return false
	}
	result := r.sig.Results().At(0).Type()
	_, isChannel := result.Underlying().(*types.Chan)
	hasMethod := func(name string) bool { return methodOf(result, name) != nil }
	return isChannel || typeName(result) == httpResponse ||
		slices.ContainsFunc([]string{"Close", "Recv", "RecvMsg", "Commit", "Next", "Stop"}, hasMethod)
}

// shadow gives fn's first parameter the outer context's name, if that can mean
// nothing else.
func (r *retried) shadow(outer ast.Expr) []analysis.SuggestedFix {
	id, ok := outer.(*ast.Ident)
	keepsIt := func(n ast.Node) bool {
		switch n.(type) {
		case *ast.GoStmt, *ast.FuncLit:
			return true
		}
		return r.refills(n, outer)
	}
	if !ok || !isContext(r.TypeOf(id)) || r.Scopes[r.fn.Type].Lookup(id.Name) != nil || contains(r.fn.Body, keepsIt) {
		return nil
	}
	fix := analysis.SuggestedFix{Message: "Name the function's context " + id.Name}
	params := r.fn.Type.Params.List
	if names := params[0].Names; len(names) > 0 {
		fix.TextEdits = []analysis.TextEdit{{Pos: names[0].Pos(), End: names[0].End(), NewText: []byte(id.Name)}}
		return []analysis.SuggestedFix{fix}
	}
	name := id.Name
	for _, param := range params { // either all have names, or none
		edit := analysis.TextEdit{Pos: param.Pos(), End: param.Pos(), NewText: []byte(name + " ")}
		fix.TextEdits = append(fix.TextEdits, edit)
		name = "_"
	}
	return []analysis.SuggestedFix{fix}
}
