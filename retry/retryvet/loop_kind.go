package retryvet

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
)

// This file tells a loop that retries or polls from any other.

// mayRetry is a quick test, which spares most loops the rest.
func (l *loop) mayRetry() bool {
	if over, ok := l.stmt.(*ast.RangeStmt); ok {
		t := l.TypeOf(over.X)
		if t == nil || (!isInteger(t) && !l.isTicks(over.X) && !holdsDurations(t)) {
			return false
		}
	}
	return containsOutsideFuncs(l.stmt, func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		return l.isWait(n) || (ok && returnsError(l.TypeOf(call)))
	})
}

var (
	attemptName = regexp.MustCompile(`(?i)attempt|retr[yi]|^tr(y|ies)|tries$|fail`)
	nextItem    = regexp.MustCompile(`^(Next\w*|Scan|More|HasMore\w*|HasNext\w*|Len|Num[A-Z]\w*|len)$`)
)

// isOverItems reports whether each turn works on something else than the last.
func (l *loop) isOverItems() bool {
	l.findCounters()
	takesNext := func(n ast.Node) bool {
		call, ok := n.(*ast.CallExpr)
		if !ok || !nextItem.MatchString(lastName(call.Fun)) {
			return false
		}
		if args := l.builtin(call, "len"); args != nil {
			return !holdsDurations(l.TypeOf(args[0])) && len(l.counters) > 0
		}
		receiver, _ := l.method(call)
		return receiver == nil || !isBackoff(types.ExprString(receiver)+typeName(l.TypeOf(receiver)))
	}
	if bound := l.bound(); bound != nil && contains(bound, takesNext) {
		return true
	}
	return containsOutsideFuncs(l.body, func(n ast.Node) bool {
		sel, ok := n.(*ast.SelectorExpr)
		return (ok && sel.Sel.Name == "EOF" && !l.hasAttemptCounter()) || l.selectsByCounter(n)
	})
}

var saysAgain = regexp.MustCompile(`(?i)retry|again|continue`).MatchString

var isBackoff = regexp.MustCompile(`(?i)backoff|retr[yi]|attempt`).MatchString

func (l *loop) hasAttemptCounter() bool {
	for counter := range l.counters {
		if attemptName.MatchString(counter.Name()) {
			return true
		}
	}
	return false
}

// selectsByCounter reports whether n uses a counter to pick what to work on.
func (l *loop) selectsByCounter(n ast.Node) bool {
	var picks []ast.Expr
	switch n := n.(type) {
	case *ast.IndexExpr:
		if !holdsDurations(l.TypeOf(n.X)) {
			picks = []ast.Expr{n.Index}
		}
	case *ast.AssignStmt: // a name or an address
		if isBasic(l.TypeOf(n.Rhs[0]), types.IsString) {
			picks = n.Rhs
		}
	case *ast.SliceExpr:
		picks = []ast.Expr{n.Low, n.High}
	case *ast.CallExpr:
		if l.isWork(n) && endsInError(l.TypeOf(n)) {
			picks = n.Args
		}
	}
	for counter := range l.counters {
		if attemptName.MatchString(counter.Name()) || isDuration(counter.Type()) {
			continue
		}
		if slices.ContainsFunc(picks, func(e ast.Expr) bool { return e != nil && l.comesFrom(e, counter, maxSteps) }) {
			return true
		}
	}
	return false
}

// comesFrom reports whether expr reads v, itself or through what the loop gives to other variables.
func (l *loop) comesFrom(expr ast.Expr, v *types.Var, steps int) bool {
	return steps > 0 && contains(expr, func(n ast.Node) bool {
		id, _ := n.(*ast.Ident)
		if id == nil || l.variable(id) == nil {
			return false
		}
		through := l.variable(id)
		if through == v {
			return true
		}
		if t := through.Type(); isTime(t) || isError(t) || isBool(t) || isContext(t) {
			return false
		}
		return slices.ContainsFunc(l.givenTo(l.body, through), func(given ast.Expr) bool { return l.comesFrom(given, v, steps/3) })
	})
}

// walks reports whether each turn finds what the next one works on, as in a chain of parents.
func (l *loop) walks() bool {
	return containsOutsideFuncs(l.stmt, func(n ast.Node) bool {
		step, ok := n.(*ast.AssignStmt)
		return ok && step.Tok == token.ASSIGN && slices.ContainsFunc(step.Lhs, func(target ast.Expr) bool {
			v := l.variable(target)
			if v == nil || holds(l.body, v.Pos()) || isTime(v.Type()) || isError(elementOf(v.Type())) || isError(v.Type()) {
				return false
			}
			return slices.ContainsFunc(step.Rhs, func(given ast.Expr) bool { return l.comesFrom(given, v, maxSteps) })
		})
	})
}

// countsAttempts reports whether the name of a counter, a flag or the loop's bound speaks of attempts.
func (l *loop) countsAttempts() bool {
	bound := l.bound()
	asksForMore := func(v *types.Var) bool { return isBool(v.Type()) && saysAgain(v.Name()) && l.assigns(l.body, v) }
	return l.hasAttemptCounter() || slices.ContainsFunc(l.variables, asksForMore) || (bound != nil && contains(bound, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		return ok && attemptName.MatchString(id.Name)
	}))
}

// bound returns the loop's condition, or what it ranges over. It may be nil.
func (l *loop) bound() ast.Expr {
	if over, ok := l.stmt.(*ast.RangeStmt); ok {
		return over.X
	}
	return l.stmt.(*ast.ForStmt).Cond
}

// findCounters finds the numbers that outlast a turn, and that each turn may change.
func (l *loop) findCounters() {
	l.counters = map[*types.Var]int{}
	add := func(target ast.Expr, direction int) {
		if v := l.variable(target); v != nil && isInteger(v.Type()) && !holds(l.body, v.Pos()) && !l.countsSuccesses(v) {
			l.counters[v] = direction
		}
	}
	for n := range outsideFuncs(l.stmt) {
		switch n := n.(type) {
		case *ast.RangeStmt:
			if n == l.stmt && n.Key != nil {
				add(n.Key, 1)
			}
		case *ast.IncDecStmt:
			add(n.X, directions[n.Tok])
		case *ast.AssignStmt:
			if direction, ok := directions[n.Tok]; ok {
				add(n.Lhs[0], direction)
			} else if sum, ok := n.Rhs[0].(*ast.BinaryExpr); ok && sum.Op == token.ADD && l.same(n.Lhs[0], sum.X) {
				add(n.Lhs[0], 1)
			}
		}
	}
}

var failureName = regexp.MustCompile(`(?i)err|miss|delay|wait|backoff`)

// countsSuccesses reports whether v is a run of good answers, which the loop starts again from zero.
func (l *loop) countsSuccesses(v *types.Var) bool {
	isZero := func(given ast.Expr) bool { return types.ExprString(given) == "0" }
	isFailures := attemptName.MatchString(v.Name()) || failureName.MatchString(v.Name())
	return !isFailures && slices.ContainsFunc(l.givenTo(l.body, v), isZero)
}

var directions = map[token.Token]int{
	token.INC: 1, token.ADD_ASSIGN: 1, token.MUL_ASSIGN: 1, token.SHL_ASSIGN: 1,
	token.DEC: -1, token.SUB_ASSIGN: -1,
}

// retries reports whether a failure can send the loop round again, and a success end it.
// One that never waits, and builds something up or moves on as it goes, is a search.
func (l *loop) retries() bool {
	isSearch := !anyPath(l.rounds, waited) && (l.gathers() || (l.walks() && !l.countsAttempts()))
	return anyPath(l.rounds, failed) && l.endsInSuccess() && !isSearch
}

// polls reports whether the loop waits and looks again, until it likes what it sees.
func (l *loop) polls() bool {
	if !anyPath(l.rounds, waited) || l.gathers() {
		return false
	}
	untilItFails := slices.ContainsFunc(l.endings, func(e ending) bool {
		return e.has(inside|failed) && !e.hasAny(interrupted|limited) && e.err == zero
	})
	return l.endsInSuccess() || (untilItFails && allPaths(l.rounds, waited))
}

// onlyPolls reports whether the loop goes round after a wait, and never for a failure.
func (l *loop) onlyPolls() bool { return anyPath(l.rounds, waited) && !anyPath(l.rounds, failed) }

func (l *loop) endsInSuccess() bool {
	succeeds := func(p path) bool { return p.has(looked) && !p.hasAny(failed|interrupted|limited|received) }
	return slices.ContainsFunc(l.exits, succeeds) ||
		slices.ContainsFunc(l.endings, func(e ending) bool {
			return e.stmt != nil && e.has(inside) && succeeds(e.path) && !e.err.isSet()
		})
}

var pageName = regexp.MustCompile(`(?i)page|cursor|offset|marker|next_?token|continuation`)

// gathers reports whether the loop goes through pages, or appends to something other than its errors.
func (l *loop) gathers() bool {
	return containsOutsideFuncs(l.stmt, func(n ast.Node) bool {
		if step, ok := n.(*ast.IncDecStmt); ok {
			return pageName.MatchString(lastName(step.X))
		}
		for target, value := range assignments(n) {
			v := l.root(target)
			outlasts := v != nil && !holds(l.body, v.Pos()) && !isError(elementOf(v.Type()))
			if outlasts && (pageName.MatchString(lastName(target)) || l.builtin(value, "append") != nil) {
				return true
			}
		}
		return false
	})
}
