package retryvet

// This file tells a path what it learns from a statement.

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
)

// runNode returns what p becomes after a statement, or an expression that is no condition.
func (e *explorer) runNode(n ast.Node, p path) []path {
	if _, isCase := e.parents[n].(*ast.SelectStmt); isCase { // enterCase knows which was taken
		for target := range assignments(n) {
			e.store(&p, e.variable(target), unknown)
		}
		return []path{p}
	}
	if ret, ok := n.(*ast.ReturnStmt); ok {
		e.end(ret, p)
		return nil
	}
	if e.mentionsFailure(n, p) {
		p.facts |= kept
		if assignment, ok := n.(*ast.AssignStmt); ok && assignment.Tok != token.DEFINE {
			p.facts |= stored
		}
	}
	for target := range assignments(n) {
		if p.has(inside) && e.counters[e.variable(target)] != 0 {
			p = p.count()
		}
	}
	if p.has(contextEnded|interrupted) && e.mayEndLoop(n) {
		p.facts &^= contextEnded
	}
	p = e.runCalls(n, p)
	return e.assign(n, p)
}

func (e *explorer) end(ret *ast.ReturnStmt, p path) {
	if !p.hasAny(inside | after) {
		return
	}
	var err value
	switch results := e.sig.Results(); {
	case !endsInError(results):
	case len(ret.Results) == 0:
		err = e.load(p, results.At(results.Len()-1))
	case len(ret.Results) == results.Len():
		err = e.errorValue(ret.Results[len(ret.Results)-1], p)
	}
	if e.mentionsFailure(ret, p) {
		p.facts |= kept | stored
	}
	if p.has(after) {
		p = e.runCalls(ret, p)
	}
	e.endings = append(e.endings, ending{p, ret, err})
}

// runCalls notes the waits and the attempts in n.
func (e *explorer) runCalls(n ast.Node, p path) path {
	var unused ast.Expr // a call whose results are dropped, which is no attempt
	switch n := n.(type) {
	case *ast.ExprStmt:
		unused = n.X
	case *ast.DeferStmt:
		unused = n.Call
	case *ast.GoStmt:
		unused = n.Call
	}
	for n := range outsideFuncs(n) {
		call, _ := n.(*ast.CallExpr)
		switch {
		case p.has(inside) && e.isWait(n):
			p = p.wait(n)
			if e.isLongSleep(n) && (e.sleep == nil || n.Pos() < e.sleep.Pos()) {
				e.sleep = n
			}
		case p.has(inside) && channelOf(n) != nil:
			p = e.look(p).with(received)
		case call != nil && isLog(call) && unused == call && p.hasAny(limited) && saysGoingOn(call):
			p.facts |= choseToGoOn
		case call == nil || !e.isWork(call):
		case p.has(after) && e.attempts[e.callee(call)]:
			p.facts |= triedAgain
		case p.hasAny(limited) && (p.has(after) || unused == call) && e.mayMakeUp(call, unused == call, p):
			p.facts |= didOtherWork
		case p.has(inside) && unused != call:
			e.attempts[e.callee(call)] = true
			p = e.look(p)
			if e.takesContext(call) {
				p.facts |= gaveContext
			}
		}
	}
	return p
}

var (
	goingOn = regexp.MustCompile(`(?i)continu|proceed|go(ing)? on|anyway|regardless|ignor|skip|assum|best.effort|fall(ing)? ?back|` +
		`safe|harmless|optional|no[tn].(an error|fatal)`)
	tidiesUp = regexp.MustCompile(`^(Close|R?Unlock|Done|\w*[cC]ancel|Inc|Add|Observe)$`)
)

func saysGoingOn(log *ast.CallExpr) bool {
	return contains(log, func(n ast.Node) bool {
		text, ok := n.(*ast.BasicLit)
		return ok && goingOn.MatchString(text.Value)
	})
}

// mayMakeUp reports whether a call may get what the loop did not, as a kill does after a wait
// for a process to stop.
func (e *explorer) mayMakeUp(call *ast.CallExpr, isStatement bool, p path) bool {
	return !tidiesUp.MatchString(lastName(call.Fun)) && (endsInError(e.TypeOf(call)) || (isStatement && !p.has(failed)))
}

// assign returns what p becomes with the values that n gives to variables.
func (e *explorer) assign(n ast.Node, p path) []path {
	var only ast.Expr // the one call that gives all the values
	switch n := n.(type) {
	case *ast.ValueSpec:
		for _, name := range n.Names {
			e.store(&p, e.variable(name), zero)
		}
		if len(n.Values) == 1 {
			only = n.Values[0]
		}
	case *ast.AssignStmt:
		only = n.Rhs[0]
	case *ast.Ident: // the key or the value of a range
		e.store(&p, e.variable(n), unknown)
	}
	paths := []path{p}
	for target, given := range assignments(n) {
		v := e.variable(target)
		if !slices.Contains(e.variables, v) {
			continue
		}
		var next []path
		for _, p := range paths {
			next = append(next, e.assignOne(v, given, only, p)...)
		}
		paths = next
	}
	return paths
}

// assignOne gives v the value of given or, if that is nil, one of the results of call.
func (e *explorer) assignOne(v *types.Var, given, call ast.Expr, p path) (paths []path) {
	switch {
	case isError(v.Type()) && given == nil:
		e.store(&p, v, e.errorValue(call, p))
	case isError(v.Type()):
		e.store(&p, v, e.errorValue(given, p))
	case given == nil || (!p.has(inside) && e.Types[given].Value == nil):
		e.store(&p, v, unknown)
	default:
		for _, is := range []value{set, zero} {
			for _, p := range e.assume(given, is == set, p) {
				e.store(&p, v, is)
				paths = append(paths, p)
			}
		}
		return paths
	}
	return []path{p}
}

// errorValue returns what p knows of an expression whose last value is an error.
func (e *explorer) errorValue(expr ast.Expr, p path) value {
	expr = ast.Unparen(expr)
	call, _ := expr.(*ast.CallExpr)
	v := e.variable(expr)
	switch {
	case expr == nil:
		return unknown
	case e.Types[expr].IsNil():
		return zero
	case e.isSentinel(expr):
		return set
	case v != nil:
		return e.load(p, v)
	case call == nil:
		return e.literalValue(expr)
	case e.contextOf(call, "Err") != nil || e.calleeName(call) == "context.Cause":
		if p.hasAny(contextEnded | interrupted) {
			return set
		}
	case e.wrapsOnly(call) != nil:
		return e.errorValue(e.wrapsOnly(call), p)
	case makesError.MatchString(lastName(call.Fun)):
		return set
	case slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return isError(e.TypeOf(arg)) }):
	case p.has(inside) && e.isWork(call):
		if p.has(contextEnded) && e.takesContext(call) {
			return failure
		}
		return unchecked
	}
	return unknown
}

func (e *explorer) literalValue(expr ast.Expr) value {
	if address, ok := expr.(*ast.UnaryExpr); ok && address.Op == token.AND {
		expr = address.X
	}
	if _, ok := expr.(*ast.CompositeLit); ok {
		return set
	}
	return unknown
}

// mentionsFailure reports whether n reads an error that an attempt has returned.
func (e *explorer) mentionsFailure(n ast.Node, p path) bool {
	isTarget := map[ast.Node]bool{}
	for target := range assignments(n) {
		isTarget[target] = true
	}
	return contains(n, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		return ok && !isTarget[id] && e.load(p, e.variable(id)) >= unchecked
	})
}

// mayEndLoop reports whether n does something whose effect on the loop we cannot follow.
func (e *explorer) mayEndLoop(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.ExprStmt:
		call, ok := n.X.(*ast.CallExpr)
		return !ok || (!isLog(call) && !e.isWait(call))
	case *ast.AssignStmt:
		return slices.ContainsFunc(n.Lhs, func(target ast.Expr) bool {
			t := e.TypeOf(target)
			return n.Tok == token.ASSIGN && !isError(t) && !isDuration(t)
		})
	case *ast.SendStmt, *ast.GoStmt:
		return true
	}
	return false
}
