package retryvet

// This file follows every way through a loop's function. A path knows only whether each
// error and bool variable is zero, and a few facts about the loop, so there are few of them.

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"

	"golang.org/x/tools/go/cfg"
)

// A value is what a path knows of an error or a bool.
type value uint8

const (
	unknown   value = iota
	zero            // nil or false
	set             // an error or true
	unchecked       // an attempt's error, which may be nil
	failure         // an attempt's error, which is not nil
)

func (v value) isSet() bool { return v == set || v == failure }

type facts uint32

const (
	inside   facts = 1 << iota // the path is in the loop
	after                      // it has left the loop
	lastTurn                   // the loop's own counter allows no turn after this one
	newTurn                    // it has gone round, and has not looked at anything since

	// These are of the latest turn that has looked at something.
	looked    // it has made an attempt, or tested something that we cannot decide
	succeeded // an attempt's error has been found to be nil
	failed    // an attempt has failed
	expected  // with an error that only says "not yet"
	kept      // the failure has been logged, stored or passed on
	waited
	idle        // it has waited since it last looked
	underLimit  // a counter has been found under its limit since it last looked
	outOfTurns  // a counter has been found at its limit since it last looked
	outOfTime   // so has a clock
	interrupted // a context or a channel has told it to stop
	received    // it has taken a value from a channel
	gaveContext // an attempt was given a context

	contextEnded // and the path has done nothing that might end the loop
	triedAgain   // after the loop
	someWorked   // a turn has not ended in a failure
	stored       // a failure has been put into a variable, or into the results
	checked      // after the loop, it has tested something that the loop sets and we do not follow
	guessed      // at a branch after the loop
	announced    // it has logged something at a limit

	limited = outOfTurns | outOfTime
	ofATurn = looked | succeeded | failed | expected | kept | waited | interrupted | received | gaveContext
)

const (
	mostVariables = 24
	mostSteps     = 20_000
)

type path struct {
	facts
	values    [mostVariables]value
	endSeenAt ast.Expr // where it first saw that a context had ended
}

func (f facts) has(all facts) bool      { return f&all == all }
func (f facts) hasAny(oneOf facts) bool { return f&oneOf != 0 }

func (p path) with(f facts) path {
	p.facts |= f
	return p
}

func anyPath(paths []path, f facts) bool {
	return slices.ContainsFunc(paths, func(p path) bool { return p.has(f) })
}

func allPaths(paths []path, f facts) bool {
	return !slices.ContainsFunc(paths, func(p path) bool { return !p.has(f) })
}

// guess notes a branch that we cannot decide, and that is no attempt.
func (p path) guess() path {
	if p.has(after) {
		p.facts |= guessed
	}
	return p
}

// look notes an attempt, or a test that we cannot decide.
func (p path) look() path {
	if !p.has(inside) {
		return p
	}
	if p.has(newTurn) {
		p.facts &^= newTurn | ofATurn
	}
	p.facts &^= idle | underLimit | limited
	return p.with(looked)
}

// An explorer walks the control-flow graph of a loop's function.
type explorer struct {
	*loop
	variables []*types.Var          // those that paths know of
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
	e := &explorer{loop: l, parents: map[ast.Node]ast.Stmt{}, attempts: map[types.Object]bool{}, seen: map[position]bool{}}
	if !e.prepare() {
		return false
	}
	var start path
	for result := range l.sig.Results().Variables() {
		e.store(&start, result, zero)
	}
	graph := cfg.New(l.fnBody, func(call *ast.CallExpr) bool { return !neverReturns.MatchString(lastName(call.Fun)) })
	e.visit(graph.Blocks[0], start)
	for len(e.pending) > 0 && len(e.seen) < mostSteps {
		next := e.pending[len(e.pending)-1]
		e.pending = e.pending[:len(e.pending)-1]
		e.runBlock(next.block, next.path)
	}
	return len(e.pending) == 0
}

// prepare finds the variables to follow: the errors and bools that matter from the loop
// on, and that only plain statements of this function can change.
func (e *explorer) prepare() bool {
	escaped := map[*types.Var]bool{}
	follow := func(v *types.Var) {
		isLocal := v != nil && !v.IsField() && holds(e.fn, v.Pos())
		if isLocal && (isError(v.Type()) || isBool(v.Type())) && !slices.Contains(e.variables, v) {
			e.variables = append(e.variables, v)
		}
	}
	for result := range e.sig.Results().Variables() {
		follow(result)
	}
	for n := range outsideFuncs(e.fnBody) {
		switch n := n.(type) {
		case *ast.BranchStmt:
			if n.Tok == token.GOTO && holds(e.stmt, n.Pos()) {
				return false
			}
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
		case *ast.SwitchStmt:
			for _, clause := range n.Body.List {
				for _, expr := range clause.(*ast.CaseClause).List {
					e.parents[expr] = n
				}
			}
		case *ast.SelectStmt:
			for _, clause := range n.Body.List {
				e.parents[clause] = n
				e.parents[clause.(*ast.CommClause).Comm] = n
			}
		}
	}
	e.variables = slices.DeleteFunc(e.variables, func(v *types.Var) bool { return escaped[v] })
	return len(e.variables) <= mostVariables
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
				e.visit(to, e.assume(e.asCondition(condition), i == 0, p)...)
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
	isOwn := block.Stmt == e.stmt
	isDone := block.Kind == cfg.KindForDone || block.Kind == cfg.KindRangeDone
	switch inLoop := holds(e.stmt, block.Stmt.Pos()) && !(isOwn && isDone); {
	case inLoop && p.has(after): // an outer loop has started it afresh
		e.lose(p)
		return nil
	case !inLoop && p.has(inside):
		e.exits = append(e.exits, p)
		p.facts = p.facts&^inside | after
	case isOwn && !isDone:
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
	isTop := block.Kind == cfg.KindForLoop || block.Kind == cfg.KindRangeLoop || (isBody && stmt != nil && stmt.Cond == nil)
	if isTop && p.has(inside) {
		if !p.has(newTurn) {
			e.rounds = append(e.rounds, p)
		}
		if !p.has(failed) {
			p.facts |= someWorked
		}
		p.facts = p.facts&^limited | newTurn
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
		return []path{p.look().with(received)}
	case e.contextOf(channel, "Done") != nil && e.isEscape(clause):
		return []path{p.with(interrupted)}
	case e.contextOf(channel, "Done") != nil:
		return e.endContext(e.contextOf(channel, "Done"), p)
	case e.isTimeout(channel):
		return []path{p.with(outOfTime)}
	case e.isTicks(channel) && e.onlyWaits(e.parents[clause].(*ast.SelectStmt)):
		return []path{p.with(waited | idle)}
	case e.isTicks(channel):
		return []path{p.look().with(waited)}
	case isSignal(e.TypeOf(channel)):
		return []path{p.with(interrupted)}
	}
	return []path{p.look().with(received)}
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
	return !e.onlyWaits(e.parents[clause].(*ast.SelectStmt))
}

// endContext returns p once it has seen that ctx has ended.
func (e *explorer) endContext(ctx ast.Expr, p path) []path {
	if p.has(contextEnded) && p.endSeenAt == ctx {
		e.spins = true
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
		if _, ok := n.(*ast.AssignStmt); ok {
			p.facts |= stored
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
			p.facts |= waited | idle
			e.sleeps = e.sleeps || e.isLongSleep(call)
		case p.has(inside) && channelOf(n) != nil:
			p = p.look().with(received)
		case call != nil && isLog(call) && unused == call && p.hasAny(limited):
			p.facts |= announced
		case call == nil || !e.isWork(call):
		case p.has(after) && e.attempts[e.callee(call)]:
			p.facts |= triedAgain
		case p.has(inside) && unused != call:
			e.attempts[e.callee(call)] = true
			p = p.look()
			if e.takesContext(call) {
				p.facts |= gaveContext
			}
		}
	}
	return p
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
		for truth, is := range map[bool]value{true: set, false: zero} {
			for _, p := range e.assume(given, truth, p) {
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
