package retryvet

import "slices"

// checkCause finds a loop that gives up with an error of its own, and has dropped its failures.
func (l *loop) checkCause() {
	givesUp := func(e ending) bool { return e.has(failed) && e.hasAny(limited) }
	keeps := func(e ending) bool { return givesUp(e) && (e.has(kept) || e.err == failure) }
	drops := func(e ending) bool { return givesUp(e) && e.err == set && !e.hasAny(expected|triedAgain|guessed) }
	if anyPath(l.rounds, failed|kept) || slices.ContainsFunc(l.endings, keeps) {
		return
	}
	if i := slices.IndexFunc(l.endings, drops); i >= 0 {
		l.reportLoop(l.endings[i].stmt, "cause", "gives up with an error that holds none of its failures, and has not logged them",
			"returns an error that holds them")
	}
}
