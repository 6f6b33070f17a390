package retryvet

// loop_kind.go picks the loops that retry or poll. loop_explore.go follows the ways
// through one, and each check then asks a question of those.

import (
	"go/ast"
	"go/token"
	"go/types"
)

// A loop is a for statement, and what is known of the ways through it.
type loop struct {
	*checker
	stmt   ast.Stmt
	body   *ast.BlockStmt
	fn     ast.Node // the function that it is directly in
	fnBody *ast.BlockStmt
	sig    *types.Signature
	decl   ast.Node // the top-level declaration that holds it

	counters map[*types.Var]int // 1 for one that grows, and -1 for one that shrinks

	variables []*types.Var // those that paths know of

	beginnings []path   // as they begin to look at something again, in a later turn
	rounds     []path   // as they come back to its top
	exits      []path   // as they leave it, other than by a return
	endings    []ending // the returns in it and after it
	sleep      ast.Node // where it calls time.Sleep for long enough to matter
	spinsAt    ast.Node // where it sees for a second time that its context has ended
}

// An ending is a path that has come to a return.
type ending struct {
	path
	stmt *ast.ReturnStmt // nil if it has come to something else
	err  value           // what it returns as its error
}

func (e ending) pos() token.Pos {
	if e.stmt == nil {
		return token.NoPos
	}
	return e.stmt.Pos()
}

func (c *checker) checkLoops(file *ast.File) {
	ast.PreorderStack(file, nil, func(n ast.Node, stack []ast.Node) bool {
		l := c.newLoop(n, stack)
		if l == nil || !l.mayRetry() || l.isOverItems() || !l.explore() {
			return true
		}
		isRetry := l.retries() || l.polls()
		// A loop that goes round for a status alone, with no wait, shows by its limit what it is for.
		if isRetry || (l.endsInSuccess() && (l.countsAttempts() || anyPath(l.exits, outOfTime))) {
			l.checkExhausted()
		}
		if isRetry {
			l.checkCause()
			l.checkSleep()
			l.checkLastWait()
			l.checkEndless()
		}
		l.checkSpin()
		return true
	})
}

// newLoop returns nil unless n is a loop.
func (c *checker) newLoop(n ast.Node, stack []ast.Node) *loop {
	var l *loop
	switch n := n.(type) {
	case *ast.ForStmt:
		l = &loop{checker: c, stmt: n, body: n.Body, decl: stack[1]}
	case *ast.RangeStmt:
		l = &loop{checker: c, stmt: n, body: n.Body, decl: stack[1]}
	default:
		return nil
	}
	for _, outer := range stack {
		switch fn := outer.(type) {
		case *ast.FuncDecl:
			l.fn = fn
			l.fnBody = fn.Body
			l.sig, _ = c.TypeOf(fn.Name).(*types.Signature)
		case *ast.FuncLit:
			l.fn = fn
			l.fnBody = fn.Body
			l.sig, _ = c.TypeOf(fn).(*types.Signature)
		}
	}
	if l.sig == nil {
		return nil
	}
	return l
}

func (l *loop) endingsWhere(holds func(path) bool) (found []ending) {
	for _, e := range l.endings {
		if holds(e.path) {
			found = append(found, e)
		}
	}
	return found
}

// reportLoop reports a finding at the node at fault. advice is what the loop's replacement does.
func (l *loop) reportLoop(at ast.Node, category, finding, advice string) {
	if l.isSilenced(l.stmt.Pos()) { // the node may come after the loop
		return
	}
	call := "retry.Until"
	switch {
	case l.onlyPolls():
	case l.sig.Results().Len() > 1:
		call = "retry.DoValue"
	default:
		call = "retry.Run"
	}
	l.report(at, category, nil, "the loop on line %d %s: retrykit's %s %s", l.lineOf(l.stmt.Pos()), finding, call, advice)
}
