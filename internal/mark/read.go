package mark

import (
	"net/url"
	"reflect"
	"slices"
	"time"

	"github.com/retrykit/retrykit/internal/errtree"
)

// Marks is what an error's tree tells the loop. With more than four fields, the
// compiler would no longer keep it in registers.
type Marks struct {
	Flags           Flags
	UnderIdempotent Flags // the side effects that lie beneath an Idempotent mark
	Unknown         Unknown
	Wait            time.Duration
}

// Unknown says whether an error holds an unknown outcome. The greater value wins.
type Unknown uint8

// The values of Unknown.
const (
	Known           Unknown = iota
	UnknownHarmless         // every unknown outcome is beneath an Idempotent mark
	UnknownFinal
)

// IsFinal reports whether the marks alone forbid a retry.
func (m Marks) IsFinal() bool { return m.Flags.Has(Permanent|Nil) || m.Unknown == UnknownFinal }

// MaybeApplied reports whether the error shows that its work may have been done.
func (m Marks) MaybeApplied() bool {
	return m.Unknown != Known || (m.Flags | m.UnderIdempotent).Has(SideEffects|Harmless)
}

func (m Marks) join(n Marks) Marks {
	return Marks{m.Flags | n.Flags, m.UnderIdempotent | n.UnderIdempotent, max(m.Unknown, n.Unknown), max(m.Wait, n.Wait)}
}

// Under returns what m becomes with this flag above it.
func (m Marks) Under(flag Flags) Marks {
	switch flag {
	case Idempotent:
		m.Unknown = min(m.Unknown, UnknownHarmless)
		m.UnderIdempotent |= m.Flags & SideEffects
		m.Flags = m.Flags&^SideEffects | Idempotent
	case consumed:
		m.Flags &^= forOneLoop
		m.Flags |= m.UnderIdempotent
		m.UnderIdempotent = 0
		if m.Unknown != Known {
			m.Unknown = UnknownFinal
		}
	case OfRead:
		m.Flags &^= SideEffects
	case Harmless:
		return Marks{Flags: m.Flags&(Permanent|Progress) | Harmless, Wait: m.Wait}
	default:
		m.Flags |= flag
	}
	return m
}

// Consume returns err, whose marks are m, with none left for an outer loop to act on.
func (m Marks) Consume(err error) error {
	if !m.Flags.Has(forOneLoop) {
		return err
	}
	return consume(err)
}

func consume(err error) error {
	for {
		top, ok := err.(*marked)
		if !ok || !top.flag.Has(forOneLoop) {
			break
		}
		err = top.err
	}
	if Read(err).Flags.Has(forOneLoop) {
		return &marked{err, consumed}
	}
	return err
}

// Read finds in one walk all that the loop must know of err. It works from the leaves
// up, so that a node overrules those beneath it.
func Read(err error) (found Marks) {
	if err == nil {
		return found
	}
	if errtree.IsNil(err) {
		return Marks{Flags: Nil}
	}
	switch err.(type) {
	case interface{ Unwrap() error }, interface{ Unwrap() []error }, interface{ Errors() []error },
		interface{ WrappedErrors() []error }, errtree.Iser, errtree.Aser, errtree.WaitRequester, reporter, outcomeUnknown:
		found = readNode(err)
		found.Flags |= Wraps
	}
	return found
}

// readNode is Read for an error that has one of the methods which it asks for. Most have none.
func readNode(err error) (found Marks) {
	several, one := errtree.Beneath(err)
	if one != nil {
		found = Read(one)
	}
	for _, member := range several {
		found = found.join(Read(member))
	}
	if found.Flags.Has(Nil) && !onlyWrapsNil(err) {
		found.Flags &^= Nil
	}

	switch e := err.(type) {
	case outcomeUnknown:
		found.Unknown = UnknownFinal
	case *marked:
		return found.Under(e.flag)
	case *url.Error:
		return found.underRequest(e)
	case *WriteError:
		return found.Under(e.Flag)
	case reporter:
		return found.withMethodsOf(err).Under(e.report())
	default:
		return found.withMethodsOf(err)
	}
	return found
}

// withMethodsOf adds what err's own optional methods say to m, the marks beneath it.
func (m Marks) withMethodsOf(err error) Marks {
	if e, ok := err.(errtree.Iser); ok {
		repeats := m.MaybeApplied() && isForeignList(err) // whose Is only asks its members
		if !repeats && e.Is(ErrOutcomeUnknown) {
			m.Unknown = UnknownFinal
		}
		m.Flags |= writeInClientTimeout(err)
	}
	switch e := err.(type) {
	case errtree.WaitRequester:
		m.Wait = max(e.RetryAfter(), 0)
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

// onlyWrapsNil reports whether err, which holds a nil pointer, is no failure of its own.
// That is so where fmt.Errorf, errors.Join or a mark was given nothing else.
func onlyWrapsNil(err error) bool {
	several, _ := errtree.Beneath(err)
	if slices.ContainsFunc(several, func(member error) bool { return !Read(member).Flags.Has(Nil) }) {
		return false
	}
	_, isMark := err.(collectable)
	return isMark || packageOf(err) == "fmt" || packageOf(err) == "errors"
}

// packageOf returns the package of the type that err points to, or "" if it is no pointer.
func packageOf(err error) string {
	if t := reflect.TypeOf(err); t.Kind() == reflect.Pointer {
		return t.Elem().PkgPath()
	}
	return ""
}
