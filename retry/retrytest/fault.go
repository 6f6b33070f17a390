package retrytest

import (
	"slices"
	"time"
)

// An effect is what the stage does to one send.
type effect uint8

const (
	unharmed effect = iota
	refused
	lost
	cut
	unavailable
	throttled
	gatewayTimeout
	hung
	conflict
)

// A fault is what one run does to its call, and to the sends that follow.
type fault struct {
	name         string
	story        string // what happened to the call, for a finding
	first, later effect
	cancels      bool // the context, as soon as the scenario waits
}

const (
	askedWait = 5 * time.Second

	// hangFor is longer than the timeouts that clients commonly have. A scenario with
	// none is ended by its context, as it would be by its caller.
	hangFor = 11 * time.Minute
)

var (
	noFault = fault{name: "none", story: "met no fault"}

	networkFaults = []fault{
		{name: "refused", story: "could not connect", first: refused},
		{name: "lost", story: "was handled, but its reply was lost", first: lost},
		{name: "cut", story: "was handled, but only half of its reply arrived", first: cut},
		{name: "503", story: "was turned away as unavailable", first: unavailable},
		{name: "429", story: "was throttled, and asked to wait 5s", first: throttled},
		{name: "504", story: "was handled, but a gateway gave up on it", first: gatewayTimeout},
		{name: "hang", story: "got no reply", first: hung},
		{name: "down", story: "could not connect, and nor could any later send", first: refused, later: refused},
		{name: "outage", story: "was turned away as unavailable, as was every later send", first: unavailable, later: unavailable},
		{name: "lost+down", story: "lost its reply, and no later send could connect", first: lost, later: refused},
		{name: "cancel", story: "could not connect, and then the context was cancelled", first: refused, cancels: true},
	}
	statementFaults = []fault{
		{name: "conflict", story: "met a conflict with another transaction", first: conflict},
		{name: "cut", story: "lost its connection before it ran", first: cut},
	}
	commitFaults = slices.Concat(statementFaults, []fault{
		{name: "lost", story: "committed, but its reply was lost", first: lost},
		{name: "cancel", story: "met a conflict, and then the context was cancelled", first: conflict, cancels: true},
	})
)

// faults returns those that c can meet.
func (c *call) faults() []fault {
	var all []fault
	if c.leaks {
		all = append(all, noFault)
	}
	switch s := c.sample; {
	case s.protocol == overSQL && s.commits:
		return append(all, commitFaults...)
	case s.protocol == overSQL:
		return append(all, statementFaults...)
	}
	all = append(all, networkFaults...)
	return slices.DeleteFunc(all, func(f fault) bool { return f.first == cut && c.sample.replySize == 0 })
}
