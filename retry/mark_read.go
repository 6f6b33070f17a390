package retry

import (
	"net/url"
	"time"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/step"
)

// marks is what an error's tree tells the loop. With more than four fields, the
// compiler would no longer keep it in registers.
type marks struct {
	facts  facts
	lifted facts // the harms that lie beneath Idempotent
	doubt  doubt
	wait   time.Duration
}

// facts is a set of things that are true of an error or of one beneath it.
type facts uint8

const (
	isPermanent  facts = 1 << iota
	madeProgress       // it is marked Progress
	isNil              // it is a nil pointer
	gaveUp             // it is an *Error
	safeWrite          // as step.Write has it, and so the next two
	plainWrite
	unsafeWrite
	partlyDone // it is the error of a batch in which an item succeeded

	writes = plainWrite | unsafeWrite
	harms  = writes | partlyDone // what a retry might apply twice
)

func (f facts) has(oneOf facts) bool { return f&oneOf != 0 }

// A doubt says whether an error holds an unknown outcome. The greater one wins.
type doubt uint8

const (
	noDoubt       doubt = iota
	harmlessDoubt       // every unknown outcome is beneath Idempotent
	finalDoubt
)

func (m marks) final() bool { return m.facts.has(isPermanent|isNil) || m.doubt == finalDoubt }

func (m marks) mayBeApplied() bool { return m.doubt != noDoubt || (m.facts | m.lifted).has(harms) }

// forOneLoop reports whether m holds a mark that an outer loop must not act on.
func (m marks) forOneLoop() bool {
	return m.facts.has(isPermanent|madeProgress) || m.lifted != 0 || m.doubt == harmlessDoubt
}

func (m marks) join(n marks) marks {
	return marks{m.facts | n.facts, m.lifted | n.lifted, max(m.doubt, n.doubt), max(m.wait, n.wait)}
}

// under returns what m becomes with a mark of this kind above it.
func (m marks) under(kind markKind) marks {
	switch kind {
	case permanent:
		m.facts |= isPermanent
	case progress:
		m.facts |= madeProgress
	case idempotent:
		m.doubt = min(m.doubt, harmlessDoubt)
		m.lifted |= m.facts & harms
		m.facts &^= harms
	case usedUp:
		m.facts &^= isPermanent | madeProgress
		m.facts |= m.lifted
		m.lifted = 0
		if m.doubt != noDoubt {
			m.doubt = finalDoubt
		}
	}
	return m
}

// useUp returns err, whose marks are m, with none left for an outer loop to act on.
func (m marks) useUp(err error) error {
	if m.forOneLoop() {
		return hideMarks(err)
	}
	return err
}

func hideMarks(err error) error {
	for {
		m, ok := err.(*mark)
		if !ok || m.kind == usedUp {
			break
		}
		err = m.err
	}
	if readMarks(err).forOneLoop() {
		err = &mark{err, usedUp}
	}
	return err
}

// readMarks finds in one walk all that the loop must know of err, and
// ErrOutcomeUnknown too. It works from the leaves up, so that a node overrules
// those beneath.
func readMarks(err error) (found marks) {
	if err == nil {
		return found
	}
	if errtree.IsNil(err) {
		return marks{facts: isNil}
	}
	several, one := errtree.Beneath(err)
	if one != nil {
		found = readMarks(one)
	}
	for _, member := range several {
		found = found.join(readMarks(member))
	}

	switch e := err.(type) {
	case outcomeUnknown:
		found.doubt = finalDoubt
	case *mark:
		return found.under(e.kind)
	case *Error:
		found.facts |= gaveUp
	case *itemsError:
		found.facts |= e.facts()
	case *url.Error:
		found.facts |= plainClientsWrite(e, found.facts)
	case *causeOnly:
		return marks{wait: found.wait}
	default:
		return found.withMethodsOf(err)
	}
	return found
}

// withMethodsOf adds what err's own optional methods say to m, the marks beneath it.
func (m marks) withMethodsOf(err error) marks {
	m.facts |= writeFacts[step.WriteOf(err)]
	if e, ok := err.(errtree.Iser); ok {
		repeats := m.doubt != noDoubt && isForeignList(err) // whose Is only asks its members
		if !repeats && e.Is(ErrOutcomeUnknown) {
			m.doubt = finalDoubt
		}
		m.facts |= writeInClientTimeout(err)
	}
	switch e := err.(type) {
	case errtree.WaitRequester:
		m.wait = max(e.RetryAfter(), 0)
	case errtree.Aser:
		m = m.join(readThroughAs(e))
	}
	return m
}

func isForeignList(err error) bool {
	switch err.(type) {
	case interface{ Errors() []error }, interface{ WrappedErrors() []error }:
		return true
	}
	return false
}
