package retryvet

import (
	"go/ast"
	"go/types"
	"slices"
)

// checkExhausted asks whether a path on which no attempt succeeded can reach a return with a
// nil error. Such a path is one that only a limit took out of the loop: given more attempts or
// more time, it would have gone round. That holds after a 503 as it does after an error.
func (l *loop) checkExhausted() {
	var ranOut []ending
	for _, e := range l.endings {
		if e.has(looked) && e.hasAny(limited) && (e.has(outOfTime) || !e.has(interrupted)) && l.wouldGoRound(e.path) {
			ranOut = append(ranOut, e)
		}
	}
	found, ok := l.surestSuccess(ranOut)
	switch {
	case !ok:
	case !l.onlyPolls():
		l.reportLoop(found.stmt, "exhausted", "returns a nil error when every attempt has failed", "returns the last failure")
	default:
		l.reportLoop(found.stmt, "exhausted", "returns a nil error when what it waits for has not happened", "returns an error")
	}
}

// wouldGoRound is false if the last turn succeeded, and said so only in a flag or an error that
// the next turn would have tested. It looks for a path that began a new attempt with p's values.
func (l *loop) wouldGoRound(p path) bool {
	if !p.has(failed) && !anyPath(l.rounds, waited) && !l.countsAttempts() && l.sig.Results().Len() == 1 {
		return false // a turn without an error may have been an item done
	}
	return slices.ContainsFunc(l.beginnings, func(other path) bool {
		for i, v := range l.variables {
			maySaySuccess := isBool(v.Type()) || (p.values[i] == zero && !p.has(failed))
			if maySaySuccess && !holds(l.body, v.Pos()) && p.values[i].contradicts(other.values[i]) {
				return false
			}
		}
		return true
	})
}

// surestSuccess returns an ending that reports success. If a branch that we cannot decide
// leads to it, then all the others must report success too.
func (l *loop) surestSuccess(endings []ending) (found ending, ok bool) {
	slices.SortStableFunc(endings, func(a, b ending) int { return int(a.pos() - b.pos()) })
	all := len(endings) > 0
	for _, e := range endings {
		if !l.reportsSuccess(e) {
			all = false
		} else if !e.has(guessed) {
			return e, true
		}
	}
	if !all {
		return ending{}, false
	}
	return endings[len(endings)-1], true
}

// reportsSuccess reports whether e returns a nil error, and has neither made up for the
// failure nor told the caller of it in another way.
func (l *loop) reportsSuccess(e ending) bool {
	if e.err != zero || e.hasAny(triedAgain|didOtherWork|checked|choseToGoOn) || l.isMeant(e) {
		return false
	}
	results := l.sig.Results()
	for i := range results.Len() - 1 {
		var expr ast.Expr
		v := results.At(i)
		if len(e.stmt.Results) > 0 {
			expr = e.stmt.Results[i]
			v = l.variable(expr)
		}
		if isBool(results.At(i).Type()) {
			return false
		}
		// What the last attempt returned, such as a 503, or what holds its error.
		isComputed := expr != nil && l.Types[expr].Value == nil && !l.Types[expr].IsNil()
		isFromLoop := l.assigns(l.stmt, v) || (isComputed && contains(expr, l.isSetByLoop))
		mayHoldError := isComputed && !isBasic(results.At(i).Type(), types.IsConstType)
		if (isFromLoop && !e.has(failed)) || (mayHoldError && e.has(stored)) {
			return false
		}
	}
	return true
}

// isMeant reports whether the code says that its nil is no accident: a comment just above the
// return says to go on, or a turn without a failure clears the error that is returned.
func (l *loop) isMeant(e ending) bool {
	if len(e.stmt.Results) > 0 && !e.has(failed) {
		given := l.givenTo(l.body, l.variable(e.stmt.Results[len(e.stmt.Results)-1]))
		if slices.ContainsFunc(given, func(value ast.Expr) bool { return l.Types[value].IsNil() }) {
			return true
		}
	}
	return slices.ContainsFunc(l.fileOf(e.stmt.Pos()).Comments, func(comment *ast.CommentGroup) bool {
		linesAbove := l.lineOf(e.stmt.Pos()) - l.lineOf(comment.End())
		return (linesAbove == 0 || linesAbove == 1) && goingOn.MatchString(comment.Text())
	})
}
