package retryvet

// This file tells a path what it learns from a condition.

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"slices"
)

// asCondition returns a case's expression as the comparison that it stands for.
func (e *explorer) asCondition(expr ast.Expr) ast.Expr {
	if stmt, ok := e.parents[expr].(*ast.SwitchStmt); ok && stmt.Tag != nil {
		return &ast.BinaryExpr{X: stmt.Tag, Op: token.EQL, Y: expr}
	}
	return expr
}

// assume returns what p becomes where a condition is truth, or nothing if it cannot be.
func (e *explorer) assume(condition ast.Expr, truth bool, p path) []path {
	condition = ast.Unparen(condition)
	if known := e.Types[condition].Value; known != nil && known.Kind() == constant.Bool {
		return only(p, constant.BoolVal(known) == truth)
	}
	switch c := condition.(type) {
	case *ast.UnaryExpr:
		if c.Op == token.NOT {
			return e.assume(c.X, !truth, p)
		}
	case *ast.BinaryExpr:
		if c.Op == token.LAND || c.Op == token.LOR {
			return e.assumeEither(c, truth, p)
		}
		if (c.Op == token.EQL || c.Op == token.NEQ) && e.Types[c.Y].IsNil() && isError(e.TypeOf(c.X)) {
			return e.assumeSet(c.X, truth == (c.Op == token.NEQ), p)
		}
	case *ast.Ident:
		return e.assumeSet(c, truth, p)
	}
	if is, known := e.withLimitSet(condition); known {
		return only(p, is == truth)
	}
	if paths, isLimit := e.assumeLimit(condition, truth, p); isLimit {
		return paths
	}
	return e.assumeUndecided(condition, truth, p)
}

func only(p path, possible bool) []path {
	if possible {
		return []path{p}
	}
	return nil
}

func (e *explorer) assumeEither(c *ast.BinaryExpr, truth bool, p path) (paths []path) {
	decisive := c.Op == token.LOR // the value of X with which Y is not evaluated
	if truth == decisive {
		paths = e.assume(c.X, decisive, p)
	}
	for _, p := range e.assume(c.X, !decisive, p) {
		paths = append(paths, e.assume(c.Y, truth, p)...)
	}
	return distinct(paths)
}

// assumeSet is assume for an error being other than nil, or a bool being true.
func (e *explorer) assumeSet(expr ast.Expr, isSet bool, p path) []path {
	if ctx := e.contextOf(expr, "Err"); ctx != nil && p.has(inside) {
		if isSet {
			return e.endContext(ctx, p)
		}
		return only(p, !p.has(contextEnded))
	}
	p = e.runCalls(expr, p)
	v := e.variable(expr)
	was := e.errorValue(expr, p)
	if p.has(after) && was == set && isBool(e.TypeOf(expr)) && e.isSetByLoop(expr) { // some turn has worked
		p.facts |= checked
	}
	switch {
	case was == failure && isSet && p.has(inside|contextEnded):
		return []path{p.with(failed)}
	case was == zero || was.isSet():
		return only(p, was.isSet() == isSet)
	case !isSet:
		e.store(&p, v, zero)
		if was == unchecked {
			p.facts |= succeeded
		}
	case was == unchecked:
		e.store(&p, v, failure)
		p.facts |= failed
	default:
		e.store(&p, v, set)
	}
	p = p.guess()
	if was == unknown && isBool(e.TypeOf(expr)) && !e.isFixed(expr) {
		p = e.look(p)
	}
	// It is a wait's error, or one that we do not follow.
	if was == unknown && isError(e.TypeOf(expr)) && isSet && p.has(inside) {
		p.facts |= interrupted
	}
	return []path{p}
}

var saysNotYet = regexp.MustCompile(`Exist|NotFound|NoSuch|NoRows|` +
	`Wait|Pending|InProgress|NotReady|EAGAIN|EINTR|WOULDBLOCK`).MatchString

// assumeUndecided is assume for a condition that may go either way.
func (e *explorer) assumeUndecided(condition ast.Expr, truth bool, p path) []path {
	if p.has(after) && contains(condition, e.isSetByLoop) {
		p.facts |= checked
	}
	if !p.has(inside) {
		return []path{e.runCalls(condition, p).guess()}
	}
	if contains(condition, e.asksOfContext) {
		p.facts &^= contextEnded
		if truth {
			p.facts |= interrupted
		}
		return []path{p}
	}
	if e.isWait(condition) { // a helper, which reports whether it waited to the end
		if !truth {
			p.facts |= interrupted
		}
		return []path{e.runCalls(condition, p)}
	}
	tested, matches := e.errorTestedBy(condition, p)
	if tested == nil {
		return []path{e.look(e.runCalls(condition, p))}
	}
	if call, ok := condition.(*ast.CallExpr); ok && len(call.Args) > 1 && e.isWork(call) && !p.has(failed) {
		return e.askHelper(call, tested, p)
	}
	if truth != matches {
		return []path{p}
	}
	e.store(&p, tested, failure)
	p.facts |= failed
	if e.namesOneError(condition) || saysNotYet(types.ExprString(condition)) {
		p.facts |= expected
	}
	return []path{p}
}

// namesOneError reports whether a condition holds for just one error or code, so that a loop
// which goes round for it knows its cause.
func (e *explorer) namesOneError(condition ast.Expr) bool {
	call, isCall := condition.(*ast.CallExpr)
	return isA[*ast.BinaryExpr](condition) || (isCall && e.calleeName(call) == "errors.Is")
}

// askHelper is assume for a call that is given an attempt's error and something more. If that is
// the attempt's other result, such as a response, then its answer leaves the error open.
func (e *explorer) askHelper(call *ast.CallExpr, err *types.Var, p path) []path {
	isResult := func(arg ast.Expr) bool {
		v := e.root(arg)
		return v != nil && v != err && slices.ContainsFunc(e.givenTo(e.body, v), func(attempt ast.Expr) bool {
			return slices.Contains(e.givenTo(e.body, err), attempt)
		})
	}
	if e.load(p, err) != unchecked || !slices.ContainsFunc(call.Args, isResult) {
		return []path{p}
	}
	withError := p.with(failed | kept)
	e.store(&withError, err, failure)
	e.store(&p, err, zero)
	return []path{p, withError}
}

func (l *loop) isSetByLoop(n ast.Node) bool {
	id, ok := n.(*ast.Ident)
	return ok && l.assigns(l.stmt, l.variable(id))
}

// errorTestedBy returns the attempt's error that a condition asks about, or nil, and the
// condition's value when that error is of the kind asked for.
func (e *explorer) errorTestedBy(condition ast.Expr, p path) (tested *types.Var, matches bool) {
	for n := range ast.Preorder(condition) {
		if id, ok := n.(*ast.Ident); ok && e.load(p, e.variable(id)) >= unchecked {
			comparison, ok := condition.(*ast.BinaryExpr)
			return e.variable(id), !ok || comparison.Op != token.NEQ
		}
	}
	return nil, false
}
