package mark

// This file finds marks inside a list of errors that shows its members only through
// an As method.
//
// As stops at its first match, and we need every mark. So we ask it for a *collector,
// which no error is. On its way through the list, errors.As offers the collector to the
// As method of each of our marks, which records itself there and answers false.
// For the list
//
//	[Permanent(After(time.Second, a)), Progress(b)]
//
// errors.As visits three marks. Permanent reads its own tree, After included, and
// sets skip to 1. After sees skip, and records nothing, so that the mark above it
// decides what it means. Progress reads its own tree.

import (
	"errors"
	"math"

	"github.com/retrykit/retrykit/internal/errtree"
)

// readThroughAs reads the marks that list shows only through As.
func readThroughAs(list errtree.Aser) Marks {
	if asRepeatsUnwrap(list) {
		return Marks{}
	}
	var c collector
	list.As(&c)
	var r errtree.WaitRequester
	if list.As(&r) && r != nil {
		c.found.Wait = max(c.found.Wait, r.RetryAfter())
	}
	return c.found
}

// asRepeatsUnwrap reports whether As and Unwrap lead to the same first mark, as in
// a wrapper that has both. Its marks have been read through Unwrap, and a collector
// would double the work at each level of a nest.
func asRepeatsUnwrap(wrapper errtree.Aser) bool {
	var unwrapped error
	switch e := wrapper.(type) {
	case interface{ Unwrap() error }:
		unwrapped = e.Unwrap()
	case interface{ Unwrap() []error }:
		unwrapped = errors.Join(e.Unwrap()...)
	}
	var byAs, byUnwrap collectable
	return unwrapped != nil && wrapper.As(&byAs) && errors.As(unwrapped, &byUnwrap) && byAs == byUnwrap
}

type collector struct {
	found Marks
	seen  int
	skip  int // how many of the next marks lie beneath one that has been read
}

func (collector) Error() string { return "collector" } // errors.As takes only errors

// A collectable is one of our own marks, which answer a collector.
type collectable interface {
	error
	beneath() error
}

func (m *marked) beneath() error      { return m.err }
func (r *waitRequest) beneath() error { return r.err }

func (m *marked) As(target any) bool      { return collect(target, m) }
func (r *waitRequest) As(target any) bool { return collect(target, r) }

// collect adds m to target, if that is a collector.
func collect(target any, m collectable) bool {
	c, ok := target.(*collector)
	if !ok {
		return false
	}
	c.seen++
	if c.skip > 0 {
		c.skip--
		return false
	}
	beneath := collector{skip: math.MaxInt}
	errors.As(m.beneath(), &beneath)
	c.found = c.found.join(Read(m))
	c.skip = beneath.seen
	return false
}
