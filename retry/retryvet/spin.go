package retryvet

import (
	"go/ast"
	"slices"
)

const (
	spinFinding = "goes round again after its context has ended"
	spinAdvice  = "returns then"
)

// checkSpin finds a loop that sees its context end, and comes back to see it again. If
// it looks in a second place, it may well leave from there.
func (l *loop) checkSpin() {
	places := 0
	for n := range outsideFuncs(l.stmt) {
		if call, ok := n.(*ast.CallExpr); ok && l.contextOf(call, "Done") != nil {
			places++
		} else if test, ok := n.(*ast.IfStmt); ok && contains(test.Cond, l.asksOfContext) {
			places++
		}
	}
	if l.spinsAt != nil && places == 1 {
		l.reportLoop(l.spinsAt, "spin", spinFinding, spinAdvice)
	}
}

// checkEndless finds a loop that only a success ends, which an ended context rules out.
func (l *loop) checkEndless() {
	givesUp := func(p path) bool { return !p.has(succeeded) || p.hasAny(failed|limited|interrupted) }
	if slices.ContainsFunc(l.exits, givesUp) || len(l.endingsWhere(givesUp)) > 0 {
		return
	}
	if anyPath(l.rounds, failed|gaveContext) && !anyPath(l.rounds, interrupted) {
		l.reportLoop(&ast.Ident{NamePos: l.stmt.Pos(), Name: "for"}, "spin", spinFinding, spinAdvice)
	}
}
