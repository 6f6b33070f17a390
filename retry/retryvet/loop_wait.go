package retryvet

// This file knows the ways in which a loop waits.

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"time"
)

var waitName = regexp.MustCompile(`(?i)^(\w*\.)*(\w*sleep\w*|pause(\.for)?)$`)

// isWait reports whether n is a call or a receive that only lets time pass.
func (c *checker) isWait(n ast.Node) bool {
	call, _ := n.(*ast.CallExpr)
	return c.isDirectWait(n) || (call != nil && c.waitHelpers()[c.callee(call)] != nil)
}

func (c *checker) isDirectWait(n ast.Node) bool {
	if channel := channelOf(n); channel != nil {
		return c.isTicks(channel)
	}
	call, ok := n.(*ast.CallExpr)
	if !ok || isDuration(c.TypeOf(call)) {
		return false
	}
	takesDuration := slices.ContainsFunc(call.Args, func(arg ast.Expr) bool { return isDuration(c.TypeOf(arg)) })
	return takesDuration && waitName.MatchString(types.ExprString(call.Fun))
}

// findWaitHelpers returns the bodies of the package's functions that do nothing but wait.
func (c *checker) findWaitHelpers() map[types.Object]*ast.BlockStmt {
	helpers := map[types.Object]*ast.BlockStmt{}
	for _, file := range c.pass.Files {
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil && c.alwaysWaits(fn.Body) {
				helpers[c.Defs[fn.Name]] = fn.Body
			}
		}
	}
	for v, writes := range c.index().writes {
		if lit, ok := writes[0].value.(*ast.FuncLit); ok && len(writes) == 1 && c.alwaysWaits(lit.Body) {
			helpers[v] = lit.Body
		}
	}
	return helpers
}

// alwaysWaits reports whether body waits under no condition, and does nothing that can fail.
// A helper with a condition may well skip the wait after the last attempt.
func (c *checker) alwaysWaits(body *ast.BlockStmt) bool {
	waits := false
	for _, stmt := range body.List {
		switch stmt := stmt.(type) {
		case *ast.ExprStmt:
			waits = waits || c.isDirectWait(stmt.X)
		case *ast.SelectStmt:
			waits = waits || (c.onlyWaits(stmt) && contains(stmt, c.isDirectWait))
		default:
			if !waits && contains(stmt, isA[*ast.ReturnStmt]) {
				return false
			}
		}
	}
	return waits && !contains(body, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		canFail := ok && endsInError(c.TypeOf(call)) && !c.isPlumbing(call) && !c.isDirectWait(call)
		return canFail || isA[*ast.ForStmt](n) || isA[*ast.RangeStmt](n)
	})
}

func isA[Node ast.Node](n ast.Node) bool {
	_, ok := n.(Node)
	return ok
}

// isLongSleep reports whether n calls time.Sleep, itself or in a helper. It is false for a
// yield of a millisecond, which no caller would notice.
func (c *checker) isLongSleep(n ast.Node) bool {
	call, ok := n.(*ast.CallExpr)
	if !ok {
		return false
	}
	if body := c.waitHelpers()[c.callee(call)]; body != nil {
		return contains(body, c.callsSleep)
	}
	return c.callsSleep(call)
}

func (c *checker) callsSleep(n ast.Node) bool {
	call, ok := n.(*ast.CallExpr)
	if !ok || c.calleeName(call) != "time.Sleep" {
		return false
	}
	length := c.Types[call.Args[0]].Value
	yield := constant.MakeInt64(int64(time.Millisecond))
	return length == nil || constant.Compare(constant.ToInt(length), token.GTR, yield)
}

var saysStop = regexp.MustCompile(`(?i)stop|quit|cancel|clos|shutdown|exit|abort|interrupt`).MatchString

// onlyWaits reports whether nothing but time, or an order to stop, ends a select.
func (c *checker) onlyWaits(stmt *ast.SelectStmt) bool {
	return !slices.ContainsFunc(stmt.Body.List, func(clause ast.Stmt) bool { return !c.isTimeOrStop(clause) })
}

func (c *checker) isTimeOrStop(clause ast.Stmt) bool {
	channel := channelOf(clause.(*ast.CommClause).Comm)
	return channel != nil && (c.isTicks(channel) || c.contextOf(channel, "Done") != nil || saysStop(types.ExprString(channel)))
}
