package retryvet

import (
	"go/ast"
	"slices"
)

// checkLastWait finds a wait that no attempt follows.
func (l *loop) checkLastWait() {
	if over, ok := l.stmt.(*ast.RangeStmt); ok && !isInteger(l.TypeOf(over.X)) { // a schedule may end in a zero
		return
	}
	endings := l.endingsWhere(func(p path) bool { return p.has(outOfTurns|looked) && p.idleAt != nil })
	// What follows a poll may be another look at the same thing.
	isNeedless := func(e ending) bool { return e.has(failed) || !e.hasAny(guessed|didOtherWork) }
	triesAgain := func(e ending) bool { return e.has(triedAgain) }
	if i := slices.IndexFunc(endings, isNeedless); i >= 0 && !slices.ContainsFunc(endings, triesAgain) {
		l.reportLoop(endings[i].idleAt, "lastwait", "waits after its last attempt", "waits only before a retry")
	}
}
