package retryvet

import (
	"go/ast"
	"slices"
)

// checkExhausted finds a loop that reports success when it has run out.
func (l *loop) checkExhausted() {
	allFailed := l.endingsWhere(func(p path) bool { return p.has(failed) && p.hasAny(limited) && !p.has(someWorked) })
	neverCame := l.endingsWhere(func(p path) bool { return p.has(newTurn|waited) && p.hasAny(limited) && !p.has(failed) })

	// A loop that logs a timeout and returns nil has chosen to go on without what it waited for.
	choosesTo := slices.ContainsFunc(l.endings, func(e ending) bool { return e.has(announced) })
	outOfAttempts := slices.ContainsFunc(allFailed, func(e ending) bool { return e.has(outOfTurns) })
	switch {
	case l.reportsSuccess(allFailed) && (outOfAttempts || !choosesTo):
		l.reportLoop("exhausted", "returns a nil error when every attempt has failed", "returns the last failure")
	case l.reportsSuccess(neverCame) && !choosesTo && l.sig.Results().Len() == 1:
		l.reportLoop("exhausted", "returns a nil error when what it waits for has not happened", "returns an error")
	}
}

// reportsSuccess reports whether one of the endings is sure to, or all of them may.
func (l *loop) reportsSuccess(endings []ending) bool {
	isSuccess := func(e ending) bool { return e.err == zero && !e.hasAny(triedAgain|checked) && !l.tellsOtherwise(e) }
	if slices.ContainsFunc(endings, func(e ending) bool { return isSuccess(e) && !e.has(guessed) }) {
		return true
	}
	return len(endings) > 0 && !slices.ContainsFunc(endings, func(e ending) bool { return !isSuccess(e) })
}

// tellsOtherwise reports whether the caller can learn of the failure from another result.
func (l *loop) tellsOtherwise(e ending) bool {
	for result := range l.sig.Results().Variables() {
		if isBool(result.Type()) {
			return true
		}
	}
	return slices.ContainsFunc(e.stmt.Results[:max(len(e.stmt.Results)-1, 0)], func(result ast.Expr) bool {
		return e.has(stored) && l.Types[result].Value == nil && !l.Types[result].IsNil()
	})
}
