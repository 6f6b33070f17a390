package retryvet

// This file follows every way through a loop's function, from block to block.

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"

	"golang.org/x/tools/go/cfg"
)

// An explorer walks the control-flow graph of a loop's function.
type explorer struct {
	*loop
	ownLimit  *comparison           // may be nil
	limits    []string              // what it compares its counters and clocks with
	following map[*types.Var]bool   // the variables that directionOfReading is in the middle of
	turning   map[*cfg.Block]bool   // the blocks from which the loop can go round
	parents   map[ast.Node]ast.Stmt // the switch of a case's expression, or the select of a clause or its operation
	attempts  map[types.Object]bool // what the loop calls to make an attempt
	seen      map[position]bool
	pending   []position
}

type position struct {
	block *cfg.Block
	path  path
}

var neverReturns = regexp.MustCompile(`^(panic|Exit|Goexit|(?i:fatal|panic)(f|ln|w)?)$`)

// explore reports false if the function is too much for it.
func (l *loop) explore() bool {
	e := &explorer{
		loop: l, parents: map[ast.Node]ast.Stmt{}, attempts: map[types.Object]bool{}, seen: map[position]bool{},
		following: map[*types.Var]bool{},
	}
	if !e.prepare() {
		return false
	}
	var start path
	for result := range l.sig.Results().Variables() {
		e.store(&start, result, zero)
	}
	graph := cfg.New(l.fnBody, func(call *ast.CallExpr) bool { return !neverReturns.MatchString(lastName(call.Fun)) })
	e.findTurning(graph)
	e.visit(graph.Blocks[0], start)
	for len(e.pending) > 0 && len(e.seen) < mostSteps {
		next := e.pending[len(e.pending)-1]
		e.pending = e.pending[:len(e.pending)-1]
		e.runBlock(next.block, next.path)
	}
	return len(e.pending) == 0
}

// prepare reports false for a loop that we cannot follow.
func (e *explorer) prepare() bool {
	for n := range outsideFuncs(e.fnBody) {
		switch n := n.(type) {
		case *ast.SwitchStmt:
			for _, expr := range casesOf(n.Body) {
				e.parents[expr] = n
			}
		case *ast.SelectStmt:
			for _, clause := range n.Body.List {
				e.parents[clause] = n
				e.parents[clause.(*ast.CommClause).Comm] = n
			}
		}
	}
	e.ownLimit = e.findOwnLimit()
	e.findLimits()
	e.findVariables()
	return len(e.variables) <= mostVariables
}

// findVariables finds those to follow: the errors and bools that matter from the loop
// on, and that only plain statements of this function can change.
func (e *explorer) findVariables() {
	escaped := map[*types.Var]bool{}
	follow := func(v *types.Var) {
		isLocal := !v.IsField() && holds(e.fn, v.Pos())
		if isLocal && (isError(v.Type()) || isBool(v.Type())) && !slices.Contains(e.variables, v) {
			e.variables = append(e.variables, v)
		}
	}
	for result := range e.sig.Results().Variables() {
		follow(result)
	}
	for n := range outsideFuncs(e.fnBody) {
		switch n := n.(type) {
		case *ast.Ident:
			if v := e.variable(n); v != nil && n.Pos() > e.stmt.Pos() && v.Pos() < e.stmt.End() {
				follow(v)
			}
		case *ast.UnaryExpr:
			if n.Op == token.AND {
				escaped[e.variable(n.X)] = true
			}
		case *ast.FuncLit:
			for inner := range ast.Preorder(n) {
				for target := range assignments(inner) {
					escaped[e.variable(target)] = true
				}
			}
		}
	}
	e.variables = slices.DeleteFunc(e.variables, func(v *types.Var) bool { return escaped[v] })
}

func (e *explorer) load(p path, v *types.Var) value {
	if i := slices.Index(e.variables, v); i >= 0 {
		return p.values[i]
	}
	return unknown
}

func (e *explorer) store(p *path, v *types.Var, is value) {
	if i := slices.Index(e.variables, v); i >= 0 {
		p.values[i] = is
	}
}

func (e *explorer) visit(block *cfg.Block, paths ...path) {
	for _, p := range paths {
		if next := (position{block, p}); !e.seen[next] {
			e.seen[next] = true
			e.pending = append(e.pending, next)
		}
	}
}

func (e *explorer) runBlock(block *cfg.Block, p path) {
	paths := e.enter(block, p)
	nodes := block.Nodes
	var condition ast.Expr
	if len(block.Succs) == 2 && len(nodes) > 0 && branchesOnCondition(block) {
		condition, _ = nodes[len(nodes)-1].(ast.Expr)
		nodes = nodes[:len(nodes)-1]
	}
	for _, n := range nodes {
		var next []path
		for _, p := range paths {
			next = append(next, e.runNode(n, p)...)
		}
		paths = distinct(next)
	}
	for _, p := range paths {
		for i, to := range block.Succs {
			switch {
			case condition != nil:
				e.visit(to, e.branch(block, to, condition, i == 0, p)...)
			case block.Kind == cfg.KindRangeLoop && block.Stmt == e.stmt:
				e.visit(to, e.assumeMoreTurns(i == 0, p)...)
			case len(block.Succs) > 1:
				e.visit(to, p.guess())
			default:
				e.visit(to, p)
			}
		}
		if len(block.Succs) == 0 { // a panic or an exit
			e.lose(p)
		}
	}
}

// branch is assume for the condition that ends a block. A counter or a clock is a limit only
// if it decides that the loop does not go round.
func (e *explorer) branch(from, to *cfg.Block, condition ast.Expr, truth bool, p path) []path {
	if inner, ok := from.Stmt.(*ast.ForStmt); ok && inner != e.stmt && p.has(inside) && onlyCounts(inner, condition) {
		return []path{p} // counting items is no attempt
	}
	paths := e.assume(e.asCondition(condition), truth, p)
	if !e.turning[from] || e.turning[to] {
		for i := range paths {
			paths[i].facts &^= limited &^ p.facts
		}
	}
	return paths
}

func onlyCounts(stmt *ast.ForStmt, condition ast.Expr) bool {
	c, ok := condition.(*ast.BinaryExpr)
	return ok && condition == stmt.Cond && stmt.Post != nil && mirrored[c.Op] != token.ILLEGAL
}

func (e *explorer) findTurning(graph *cfg.CFG) {
	e.turning = map[*cfg.Block]bool{}
	for grew := true; grew; {
		grew = false
		for _, block := range slices.Backward(graph.Blocks) {
			if e.turning[block] || block.Stmt == nil || !e.isInLoop(block) {
				continue
			}
			if block.Stmt == e.stmt || slices.ContainsFunc(block.Succs, func(to *cfg.Block) bool { return e.turning[to] }) {
				e.turning[block], grew = true, true
			}
		}
	}
}

func (e *explorer) isInLoop(block *cfg.Block) bool {
	isDone := block.Kind == cfg.KindForDone || block.Kind == cfg.KindRangeDone
	return holds(e.stmt, block.Stmt.Pos()) && (block.Stmt != e.stmt || !isDone)
}

// lose notes a path that we cannot follow to a return.
func (e *explorer) lose(p path) {
	if p.hasAny(inside | after) {
		e.endings = append(e.endings, ending{path: p})
	}
}

func branchesOnCondition(block *cfg.Block) bool {
	switch to := block.Succs[0]; to.Kind {
	case cfg.KindIfThen, cfg.KindForBody:
		return true
	case cfg.KindSwitchCaseBody: // of which a type switch has no expression
		clause, _ := to.Stmt.(*ast.CaseClause)
		last, _ := block.Nodes[len(block.Nodes)-1].(ast.Expr)
		return clause != nil && slices.Contains(clause.List, last)
	}
	return false
}

func distinct(paths []path) (unique []path) {
	for _, p := range paths {
		if !slices.Contains(unique, p) {
			unique = append(unique, p)
		}
	}
	return unique
}

// enter returns what p becomes at the start of a block.
func (e *explorer) enter(block *cfg.Block, p path) []path {
	if block.Stmt == nil {
		return []path{p}
	}
	switch inLoop := e.isInLoop(block); {
	case inLoop && p.has(after): // an outer loop has started it afresh
		e.lose(p)
		return nil
	case !inLoop && p.has(inside):
		e.exits = append(e.exits, p)
		p.facts = p.facts&^inside | after
	case inLoop && block.Stmt == e.stmt:
		return e.enterOwn(block, p)
	case inLoop && block.Kind == cfg.KindSelectCaseBody:
		return e.enterCase(block.Stmt.(*ast.CommClause), p)
	}
	return []path{p}
}

// enterOwn is enter for the loop's condition, body and post statement.
func (e *explorer) enterOwn(block *cfg.Block, p path) []path {
	isBody := block.Kind == cfg.KindForBody || block.Kind == cfg.KindRangeBody
	stmt, _ := e.stmt.(*ast.ForStmt)
	isEndless := stmt != nil && stmt.Cond == nil
	isTop := block.Kind == cfg.KindForLoop || block.Kind == cfg.KindRangeLoop || (isBody && isEndless)
	if isTop && p.has(inside) {
		if !p.has(newTurn) {
			e.rounds = append(e.rounds, p)
		}
		if isA[*ast.RangeStmt](e.stmt) {
			p = p.count()
		}
		p.facts = p.facts&^(limited|didOtherWork|choseToGoOn) | newTurn
	}
	p.facts |= inside
	if !isBody {
		return []path{p}
	}
	if over, ok := e.stmt.(*ast.RangeStmt); ok && e.isTicks(over.X) {
		p.facts |= waited
	}
	p.facts &^= lastTurn
	return []path{p, p.with(lastTurn)}
}

// enterCase is enter for a clause of a select.
func (e *explorer) enterCase(clause *ast.CommClause, p path) []path {
	channel := channelOf(clause.Comm)
	switch {
	case channel == nil:
		return []path{e.look(p).with(received)}
	case e.contextOf(channel, "Done") != nil && e.isEscape(clause):
		return []path{p.with(interrupted)}
	case e.contextOf(channel, "Done") != nil:
		return e.endContext(e.contextOf(channel, "Done"), p)
	case e.isTimeout(channel):
		return []path{p.with(outOfTime)}
	case e.isTicks(channel) && e.onlyWaits(e.parents[clause].(*ast.SelectStmt)):
		return []path{p.wait(clause.Comm)}
	case e.isTicks(channel):
		return []path{e.look(p).with(waited)}
	case isSignal(e.TypeOf(channel)):
		return []path{p.with(interrupted)}
	}
	return []path{e.look(p).with(received)}
}

// isEscape reports whether a clause for a context's end may be meant only to skip a send
// or a receive, and not to end the loop.
func (e *explorer) isEscape(clause *ast.CommClause) bool {
	if len(clause.Body) > 0 {
		switch clause.Body[len(clause.Body)-1].(type) {
		case *ast.BranchStmt, *ast.ReturnStmt:
			return false
		}
	}
	return slices.ContainsFunc(e.parents[clause].(*ast.SelectStmt).Body.List, func(other ast.Stmt) bool {
		return other.(*ast.CommClause).Comm != nil && !e.isTimeOrStop(other)
	})
}

// endContext returns p once it has seen that ctx has ended.
func (e *explorer) endContext(ctx ast.Expr, p path) []path {
	if p.has(contextEnded) && p.endSeenAt == ctx {
		e.spinsAt = ctx
		return nil
	}
	if !p.has(contextEnded) {
		p.endSeenAt = ctx
	}
	p.facts |= contextEnded | interrupted
	if e.hasOwnTimeout(ctx) {
		p.facts |= outOfTime
	}
	return []path{p}
}
