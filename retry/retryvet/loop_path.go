package retryvet

// A path is one way through a loop's function. It knows only whether each error and bool
// variable is zero, and a few facts about the loop, so there are few of them.

import (
	"go/ast"
	"slices"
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

// contradicts reports whether one of the two is sure to be zero, and the other is sure not to be.
func (v value) contradicts(w value) bool { return (v == zero && w.isSet()) || (w == zero && v.isSet()) }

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
	expected  // with an error that the loop names, or that only says "not yet"
	kept      // the failure has been logged, stored or passed on
	waited
	underLimit  // a counter has been found under its limit since it last looked
	outOfTurns  // a counter has been found at its limit since it last looked
	outOfTime   // so has a clock
	interrupted // a context or a channel has told it to stop
	received    // it has taken a value from a channel
	gaveContext // an attempt was given a context

	contextEnded // and the path has done nothing that might end the loop
	triedAgain   // after the loop
	counted      // a counter has moved
	didOtherWork // after a limit, which may make up for the failure
	stored       // a failure has been put into a variable, or into the results
	checked      // after the loop, it has tested something that the loop sets, and that may mean success
	guessed      // at a branch after the loop
	choseToGoOn  // after a limit, it has logged that it goes on regardless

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
	below     comparison // a limit that its counter was found not to have reached, and has not moved since
	idleAt    ast.Node   // where it has waited since it last looked, or nil
	endSeenAt ast.Expr   // where it first saw that a context had ended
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
func (l *loop) look(p path) path {
	if !p.has(inside) {
		return p
	}
	if p.has(newTurn) {
		l.beginnings = append(l.beginnings, p)
		p.facts &^= newTurn | ofATurn
	}
	p.facts &^= underLimit | limited
	p.idleAt = nil
	return p.with(looked)
}

// count notes that a counter has moved.
func (p path) count() path {
	p.below = comparison{}
	return p.with(counted)
}

// wait notes that the path does nothing at n but let time pass.
func (p path) wait(n ast.Node) path {
	p.idleAt = n
	return p.with(waited)
}
