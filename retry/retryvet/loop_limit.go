package retryvet

// This file reads the conditions on counters and clocks that limit a loop.

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
)

// A comparison has on its left what moves towards a limit.
type comparison struct {
	moving, limit ast.Expr
	op            token.Token
}

var mirrored = map[token.Token]token.Token{
	token.LSS: token.GTR, token.LEQ: token.GEQ, token.GTR: token.LSS, token.GEQ: token.LEQ,
	token.EQL: token.EQL, token.NEQ: token.NEQ,
}

// asComparison returns a condition as a comparison of a counter or a clock, and the
// direction in which that moves. It is 0 for any other condition.
func (e *explorer) asComparison(condition ast.Expr) (c comparison, direction int) {
	if binary, ok := condition.(*ast.BinaryExpr); ok && mirrored[binary.Op] != token.ILLEGAL {
		c = comparison{binary.X, binary.Y, binary.Op}
	} else if call, ok := condition.(*ast.CallExpr); ok {
		op, ok := map[string]token.Token{"(time.Time).After": token.GTR, "(time.Time).Before": token.LSS}[e.calleeName(call)]
		receiver, _ := e.method(call)
		if !ok || receiver == nil || len(call.Args) != 1 {
			return c, 0
		}
		c = comparison{receiver, call.Args[0], op}
	} else {
		return c, 0
	}
	if e.directionOf(c.moving) == 0 {
		c = comparison{c.limit, c.moving, mirrored[c.op]}
	}
	return c, e.directionOf(c.moving)
}

// directionOf returns 1 for what grows from turn to turn, -1 for what shrinks, and otherwise 0.
func (e *explorer) directionOf(expr ast.Expr) int {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		if direction := e.counters[e.variable(expr)]; direction != 0 {
			return direction
		}
		return e.directionOfReading(e.variable(expr))
	case *ast.BinaryExpr:
		if expr.Op == token.ADD || (expr.Op == token.SUB && e.directionOf(expr.Y) == 0) {
			return e.directionOf(expr.X)
		}
	case *ast.CallExpr:
		receiver, _ := e.method(expr)
		switch name := lastName(expr.Fun); {
		case name == "Now", name == "Since":
			return 1
		case name == "Until":
			return -1
		case e.Types[expr.Fun].IsType():
			return e.directionOf(expr.Args[0])
		case name == "Sub" && len(expr.Args) == 1 && e.directionOf(receiver) == 0:
			return -e.directionOf(expr.Args[0])
		case receiver != nil:
			return e.directionOf(receiver)
		}
	}
	return 0
}

// directionOfReading is directionOf for a variable into which each turn reads the clock. v may be nil.
func (e *explorer) directionOfReading(v *types.Var) int {
	if v == nil || !isTime(v.Type()) || e.following[v] {
		return 0
	}
	e.following[v] = true
	defer delete(e.following, v)
	given := e.givenTo(e.body, v)
	if stmt, ok := e.stmt.(*ast.ForStmt); ok && stmt.Post != nil {
		given = append(given, e.givenTo(stmt.Post, v)...)
	}
	if len(given) != 1 || e.mentionsCounter(given[0]) {
		return 0
	}
	return e.directionOf(given[0])
}

// withLimitSet decides a test for "no limit", such as most == 0 or deadline.IsZero(), by taking
// it that there is a limit.
func (e *explorer) withLimitSet(condition ast.Expr) (is, known bool) {
	if receiver, name := e.method(condition); name == "IsZero" {
		return false, e.isLimit(receiver)
	}
	c, ok := condition.(*ast.BinaryExpr)
	if !ok || mirrored[c.Op] == token.ILLEGAL || !isInteger(e.TypeOf(c.X)) || !holds(e.stmt, c.Pos()) {
		return false, false
	}
	if base, n := e.linear(c.Y); base != "" || n > 0 {
		return false, false
	}
	return c.Op == token.GTR || c.Op == token.GEQ || c.Op == token.NEQ, e.isLimit(c.X) || (isDuration(e.TypeOf(c.X)) && e.isFixed(c.X))
}

// isLimit reports whether the loop compares a counter or a clock with expr.
func (e *explorer) isLimit(expr ast.Expr) bool {
	return e.directionOf(expr) == 0 && slices.Contains(e.limits, types.ExprString(expr))
}

func (e *explorer) findLimits() {
	for n := range outsideFuncs(e.stmt) {
		if condition, ok := n.(ast.Expr); ok {
			if c, direction := e.asComparison(condition); direction != 0 {
				base, _ := e.linear(c.limit)
				e.limits = append(e.limits, base)
			}
		}
	}
}

// isFixed reports whether expr is a variable of the function that nothing changes once it is set.
func (e *explorer) isFixed(expr ast.Expr) bool {
	v := e.variable(expr)
	if v == nil || !holds(e.fn, v.Pos()) || e.index().addressed[v] || e.assigns(e.stmt, v) {
		return false
	}
	return v.Kind() == types.ParamVar || slices.Contains(e.variables, v) || isDuration(v.Type())
}

// assumeLimit is assume for a condition on a counter or a clock.
func (e *explorer) assumeLimit(condition ast.Expr, truth bool, p path) (paths []path, isLimit bool) {
	if !p.has(inside) {
		return nil, false
	}
	c, direction := e.asComparison(condition)
	if direction == 0 {
		// A call that is told the count may know the limit.
		_, isCall := condition.(*ast.CallExpr)
		if isCall && e.mentionsCounter(condition) {
			return []path{p.with(underLimit)}, true
		}
		return nil, false
	}
	ahead := map[int]token.Token{1: token.GTR, -1: token.LSS}[direction]
	meansReached := c.op == token.EQL || c.op == ahead || c.op == orEqual[ahead]
	reached := truth == meansReached

	if !e.mentionsCounter(c.moving) {
		if reached {
			p.facts |= outOfTime
		}
		return []path{p}, true
	}
	if e.isOwnLimit(c) && !holds(e.body, condition.Pos()) {
		return e.assumeMoreTurns(!reached, p), true
	}
	if reached && (!p.has(counted) || e.isSameLimit(c, p.below)) && e.ownLimit == nil {
		return nil, true
	}
	if !reached && e.ownLimit == nil {
		p.below = c
	}
	if is, known := e.onLastTurn(c); known && p.has(lastTurn) {
		if is == truth && reached && !e.asksIfFirst(c, direction) {
			p.facts |= outOfTurns
		}
		return only(p, is == truth), true
	}
	switch {
	case e.asksIfFirst(c, direction):
		return []path{p}, true
	case reached:
		return only(p.with(outOfTurns), !p.has(underLimit)), true
	case p.has(lastTurn) && e.ownLimit != nil && e.same(c.moving, e.ownLimit.moving):
		return nil, true // it may well be the loop's own limit under another name
	}
	return []path{p.with(underLimit)}, true
}

var orEqual = map[token.Token]token.Token{token.GTR: token.GEQ, token.LSS: token.LEQ}

// isSameLimit reports whether a counter that is under b's limit is under a's too.
func (e *explorer) isSameLimit(a, b comparison) bool {
	allowsEqual := func(c comparison) bool { return c.op == token.LEQ || c.op == token.GTR }
	return b.moving != nil && e.same(a.moving, b.moving) && allowsEqual(a) == allowsEqual(b) &&
		types.ExprString(a.limit) == types.ExprString(b.limit)
}

func (e *explorer) isOwnLimit(c comparison) bool {
	return e.ownLimit != nil && c.moving == e.ownLimit.moving && c.limit == e.ownLimit.limit
}

func (e *explorer) mentionsCounter(n ast.Node) bool {
	return contains(n, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		return ok && e.counters[e.variable(id)] != 0
	})
}

// asksIfFirst reports whether c only tells the first turn from the others.
func (e *explorer) asksIfFirst(c comparison, direction int) bool {
	base, n := e.linear(c.limit)
	return direction == 1 && base == "" && n <= 1
}

// assumeMoreTurns is assume for the loop's own limit not having been reached.
func (e *explorer) assumeMoreTurns(more bool, p path) []path {
	if over, ok := e.stmt.(*ast.RangeStmt); ok && e.isTicks(over.X) {
		return only(p, more)
	}
	if more {
		return only(p, !p.has(lastTurn))
	}
	return only(p.with(outOfTurns), p.has(lastTurn) && !p.has(underLimit))
}

// findOwnLimit returns the comparison that bounds a loop whose counter goes up by one, and
// only at the end of a turn. It returns nil for any other loop.
func (e *explorer) findOwnLimit() *comparison {
	if over, ok := e.stmt.(*ast.RangeStmt); ok {
		if over.Key == nil || !isInteger(e.TypeOf(over.X)) {
			return nil
		}
		return &comparison{over.Key, over.X, token.LSS}
	}
	stmt := e.stmt.(*ast.ForStmt)
	post, ok := stmt.Post.(*ast.IncDecStmt)
	if !ok || post.Tok != token.INC || stmt.Cond == nil || e.assigns(e.body, e.variable(post.X)) {
		return nil
	}
	c, _ := e.asComparison(ast.Unparen(stmt.Cond))
	if e.variable(c.moving) == nil || !e.same(c.moving, post.X) {
		return nil
	}
	if c.op != token.LSS && c.op != token.LEQ {
		return nil
	}
	return &c
}

// onLastTurn returns the value of c in the last turn that the loop's own limit allows.
func (e *explorer) onLastTurn(c comparison) (is, known bool) {
	own := e.ownLimit
	if own == nil {
		return false, false
	}
	lastBase, last := e.linear(own.limit)
	if own.op == token.LSS {
		last--
	}
	counter, ahead := e.linear(c.moving)
	limitBase, limit := e.linear(c.limit)
	if counter != types.ExprString(own.moving) || limitBase != lastBase {
		return false, false
	}
	return constant.Compare(constant.MakeInt64(last+ahead), c.op, constant.MakeInt64(limit)), true
}

// linear returns expr as a text plus a number. The text is empty for a constant.
func (e *explorer) linear(expr ast.Expr) (base string, plus int64) {
	expr = ast.Unparen(expr)
	if known := e.Types[expr].Value; known != nil && known.Kind() != constant.String {
		if n, exact := constant.Int64Val(constant.ToInt(known)); exact {
			return "", n
		}
	}
	if sum, ok := expr.(*ast.BinaryExpr); ok && (sum.Op == token.ADD || sum.Op == token.SUB) {
		base, plus = e.linear(sum.X)
		if other, n := e.linear(sum.Y); other == "" && sum.Op == token.ADD {
			return base, plus + n
		} else if other == "" {
			return base, plus - n
		}
	}
	return types.ExprString(expr), 0
}
