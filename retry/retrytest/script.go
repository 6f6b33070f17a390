package retrytest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
)

// This file learns what a scenario does when nothing fails.

// mostCalls bounds a scenario, since the time of a rehearsal grows as the square of its calls.
const mostCalls = 250

// A script is what two runs with no fault have in common.
type script struct {
	calls []*call

	// The words that both runs had. Any other is taken to be random.
	labels, contents, shapes, results vocabulary

	sendsOf map[string]int // by name
	usual   map[identity]*tally
	byShape map[identity]identity // for a resend that differs only in a number, such as its attempt's
	leaks   map[string]int        // by name
	allowed []allowance

	result      result
	resultIsSet bool // it was the same in both runs
}

// An identity is what a call has in common with its resends.
type identity struct{ name, content string }

// A tally is what came of the calls of one identity.
type tally struct {
	sent, applied int // the most in a run
	succeeded     int // the least
	status        int
}

// A call is one send of a run with no fault.
type call struct {
	name    string // with its number, if it is not the first
	sample  *send
	content string

	// Calls that race are told apart by their content, since their order changes.
	byContent       bool
	number          int // among those of its name, from 1
	numberOfContent int // among those of its content too

	leaks bool // with no fault
}

func learn(t *testing.T, s scenario) (*script, error) {
	var runs [len(dates)]record
	for i, date := range dates {
		r := new(run)
		r.perform(t, s, date)
		runs[i] = r.snapshot()
		if err := runs[i].failure(); err != nil {
			return nil, err
		}
	}
	sc := newScript(runs)
	sc.listCalls(runs, sync.OnceValue(func() record {
		r := &run{isPaced: true}
		r.perform(t, s, dates[0])
		return r.snapshot()
	}))
	return sc, nil
}

// snapshot returns a copy of the record, which no goroutine of the run can change.
func (r *run) snapshot() (copied record) {
	r.update(func() {
		copied = r.record
		copied.sends = make([]*send, len(r.sends))
		for i, s := range r.sends {
			copied.sends[i] = new(*s)
			if s == r.faulted {
				copied.faulted = copied.sends[i]
			}
		}
	})
	return copied
}

// failure returns why a run with no fault cannot be a script, or nil.
func (r *record) failure() error {
	switch {
	case !r.hasReturned && len(r.sends) == mostCalls:
		return fmt.Errorf("the scenario makes more than %d calls, which is the limit: rehearse it in parts, or with less data", mostCalls)
	case !r.hasReturned:
		return fmt.Errorf("with no fault, the scenario %s", r.whyEndless())
	case r.panicked != "":
		return fmt.Errorf("with no fault, the scenario panics: %s", r.panicked)
	case r.err != nil:
		return fmt.Errorf("with no fault, the scenario fails: %w", r.err)
	case len(r.sends) == 0:
		return errors.New("the scenario makes no call through the stage: give your code what Stage.Client, GRPC or DB returns")
	}
	return nil
}

func newScript(runs [2]record) *script {
	common := func(words func(*send) []string) vocabulary {
		var all [2][]string
		for i, r := range runs {
			for _, s := range r.sends {
				all[i] = append(all[i], words(s)...)
			}
		}
		return commonWords(all[0], all[1])
	}
	sc := &script{
		labels:   common(func(s *send) []string { return labelWords(s.label) }),
		contents: common(func(s *send) []string { return wordsOf(s.content()) }),
		shapes:   common(func(s *send) []string { return shapeOf(s.content()) }),
		results:  commonWords(runs[0].result.words, runs[1].result.words),
		sendsOf:  map[string]int{}, usual: map[identity]*tally{}, byShape: map[identity]identity{}, leaks: map[string]int{},
		allowed: runs[0].allowed, result: runs[0].result,
	}
	sc.resultIsSet = sc.results.sameSet(runs[0].result.words, runs[1].result.words)
	for _, r := range runs {
		for _, s := range r.sends {
			s.name = sc.nameOf(s.label)
			id := identity{s.name, sc.contents.mask(wordsOf(s.content()))}
			sc.usual[id] = &tally{succeeded: math.MaxInt, status: s.status}
			sc.byShape[identity{s.name, sc.shapes.mask(shapeOf(s.content()))}] = id
		}
	}
	for _, r := range runs {
		counted := sc.count(r.sends)
		for id, usual := range sc.usual {
			usual.sent = max(usual.sent, counted[id].sent)
			usual.applied = max(usual.applied, counted[id].applied)
			usual.succeeded = min(usual.succeeded, counted[id].succeeded)
		}
	}
	for _, s := range runs[0].leaks {
		sc.leaks[sc.nameOf(s.label)]++
	}
	return sc
}

// nameOf returns a label with {id} for each of its random parts.
func (sc *script) nameOf(label string) string {
	parts := labelPart.FindAllString(label, -1)
	for i, word := range labelWords(label) {
		if !sc.labels[word] {
			parts[i] = labelPart.ReplaceAllString(parts[i], "$1{id}")
		}
	}
	return strings.Join(parts, "")
}

// identify returns false if s is like no call of the script.
func (sc *script) identify(s *send) (id identity, known bool) {
	id = identity{s.name, sc.contents.mask(wordsOf(s.content()))}
	if sc.usual[id] != nil {
		return id, true
	}
	alike, known := sc.byShape[identity{s.name, sc.shapes.mask(shapeOf(s.content()))}]
	if known {
		return alike, true
	}
	return id, false
}

// previewOf returns the content of s's identity before it is sent, or "" if that cannot be known.
func (sc *script) previewOf(s *send, preview func() []byte) string {
	seen := *s
	if !s.bodyKnown {
		if preview == nil {
			return ""
		}
		seen.addBody(preview())
	}
	id, _ := sc.identify(&seen)
	return id.content
}

// count tallies the sends that are like a call of the script.
func (sc *script) count(sends []*send) map[identity]tally {
	type keyed struct {
		identity
		key string
	}
	counted := map[identity]tally{}
	keys := map[keyed]bool{}
	for _, s := range sends {
		id, known := sc.identify(s)
		if !known {
			continue
		}
		t := counted[id]
		t.sent++
		if s.succeeded(sc.usual[id].status) {
			t.succeeded++
		}
		if s.isWrite && s.applied {
			key := keyed{id, s.idempotencyKey()}
			if key.key == "" || !keys[key] {
				t.applied++
			}
			keys[key] = true
		}
		counted[id] = t
	}
	return counted
}

// succeeded reports whether s was handled, with a success or with the status that it has with no fault.
func (s *send) succeeded(usualStatus int) bool {
	return s.handled && (s.applied || (s.protocol != overSQL && s.status == usualStatus))
}

// listCalls numbers the calls. Those of the scenario's own goroutine come first, in their
// order, and the rest by name. paced makes one more run, if an order cannot be told without.
func (sc *script) listCalls(runs [2]record, paced func() record) {
	first := sc.byName(runs[0].sends)
	second := sc.byName(runs[1].sends)
	var others []*call
	own := map[*send]*call{}
	for _, name := range slices.Sorted(maps.Keys(first)) {
		calls := first[name]
		sc.sendsOf[name] = max(len(calls), len(second[name]))
		isOwn := !slices.ContainsFunc(calls, func(c *call) bool { return !c.sample.byScenario })
		races := !isOwn && len(calls) > 1 && (!sameOrder(calls, second[name]) || !isSequence(calls, sc.byName(paced().sends)[name]))
		if races {
			slices.SortStableFunc(calls, func(a, b *call) int { return cmp.Compare(a.content, b.content) })
		}
		ofContent := map[string]int{}
		for i, c := range calls[:min(len(calls), len(second[name]))] {
			ofContent[c.content]++
			c.byContent = races
			c.number = i + 1
			c.numberOfContent = ofContent[c.content]
			c.leaks = i == 0 && sc.leaks[name] > 0
			if i > 0 {
				c.name += fmt.Sprint("~", c.number)
			}
			if isOwn {
				own[c.sample] = c
			} else {
				others = append(others, c)
			}
		}
	}
	for _, s := range runs[0].sends {
		if c := own[s]; c != nil {
			sc.calls = append(sc.calls, c)
		}
	}
	sc.calls = append(sc.calls, others...)
}

func (sc *script) byName(sends []*send) map[string][]*call {
	calls := map[string][]*call{}
	for _, s := range sends {
		s.name = sc.nameOf(s.label)
		id, _ := sc.identify(s)
		calls[s.name] = append(calls[s.name], &call{name: s.name, sample: s, content: id.content})
	}
	return calls
}

func sameOrder(a, b []*call) bool {
	return slices.EqualFunc(a, b, func(a, b *call) bool { return a.content == b.content })
}

// isSequence reports whether each of the calls waited for the one before it, in a paced run.
func isSequence(calls, paced []*call) bool {
	atOnce := func(a, b *call) bool { return a.sample.at == b.sample.at }
	return sameOrder(calls, paced) && len(slices.CompactFunc(paced, atOnce)) == len(calls)
}
