package retrytest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"
)

// This file gives the verdicts on one run.

// The verdicts.
const (
	duplicate  = "duplicate"
	badBody    = "body"
	swallowed  = "swallowed"
	retryAfter = "retry-after"
	backoff    = "backoff"
	endless    = "endless"
	pastCancel = "context"
	leak       = "leak"
	panics     = "panic"
)

const (
	longestOverrun = 50 * time.Millisecond
	burst          = time.Millisecond
)

type judge struct {
	record
	script *script
	target *call
	fault  fault

	id      identity // of the call that met the fault
	alike   []*send  // all the sends that may be of that call, before the fault too
	resends []*send  // the sends of its name after the fault
}

func newJudge(r *run) *judge {
	j := &judge{record: r.snapshot(), script: r.script, target: r.target, fault: r.fault}
	if j.faulted == nil {
		return j
	}
	j.id = identity{j.faulted.name, j.target.content}
	if id, known := j.script.identify(j.faulted); known && j.faulted.bodyKnown {
		j.id = id
	}
	isLater := false
	for _, s := range j.sends {
		if s.name != j.id.name {
			continue
		}
		if id, _ := j.script.identify(s); id == j.id || !s.bodyKnown {
			j.alike = append(j.alike, s)
		}
		if isLater {
			j.resends = append(j.resends, s)
		}
		isLater = isLater || s == j.faulted
	}
	return j
}

// A problem is what is wrong with a call.
type problem struct{ call, what string }

func (j *judge) problemf(format string, args ...any) []problem {
	return []problem{{j.target.name, fmt.Sprintf(format, args...)}}
}

// findings returns at most one for each verdict.
func (j *judge) findings() (found []Finding) {
	if j.faulted == nil { // the scenario took another way this time
		return nil
	}
	for _, check := range []struct {
		verdict  string
		problems func() []problem
	}{
		{duplicate, j.duplicates}, {badBody, j.badBodies}, {swallowed, j.swallowed}, {retryAfter, j.earlyResend},
		{backoff, j.burst}, {endless, j.endless}, {pastCancel, j.pastCancel}, {leak, j.leaked}, {panics, j.panics},
	} {
		problems := slices.DeleteFunc(check.problems(), func(p problem) bool { return j.allows(check.verdict, p.call) })
		if len(problems) > 0 {
			found = append(found, Finding{j.target.name, j.fault.name, check.verdict, j.detail(check.verdict, problems[0])})
		}
	}
	return found
}

func (j *judge) allows(verdict, call string) bool {
	return slices.ContainsFunc(slices.Concat(j.script.allowed, j.allowed), func(a allowance) bool {
		return a.verdict == verdict && strings.HasPrefix(call, a.prefix)
	})
}

func (j *judge) duplicates() (problems []problem) {
	counted := j.script.count(j.sends)
	for _, c := range j.script.calls {
		id := identity{c.sample.name, c.content}
		if usual := j.script.usual[id].applied; usual > 0 && counted[id].applied > usual {
			problems = append(problems, problem{c.name,
				fmt.Sprintf("%s was applied %s, and with no fault %s", c.name, times(counted[id].applied), times(usual))})
		}
	}
	return problems
}

func (j *judge) badBodies() []problem {
	original := j.faulted
	if !original.bodyKnown {
		original = j.target.sample
	}
	for _, s := range j.resends {
		id := identity{s.name, j.script.contents.mask(wordsOf(s.content()))}
		isAnotherCall := id != j.id && j.script.usual[id] != nil
		if s.protocol == overSQL || !s.bodyKnown || s.isPartial || isAnotherCall {
			continue
		}
		if damage := damageTo(original, s); damage != "" {
			return j.problemf("The body of its resend was %s: %d bytes in place of %d", damage, s.bodySize, original.bodySize)
		}
	}
	return nil
}

func damageTo(original, resend *send) string {
	begins := bytes.HasPrefix(original.body, resend.body) || bytes.HasPrefix(resend.body, original.body)
	half := resend.bodySize / 2
	switch size := original.bodySize; {
	case size == 0:
	case resend.bodySize == 0:
		return "empty"
	case resend.bodySize < size && (begins || bytes.HasSuffix(original.body, resend.body)):
		return "short"
	case resend.bodySize > size*3/2 && begins:
		return "doubled"
	case half == size && resend.bodySize == len(resend.body) && bytes.Equal(resend.body[:half], resend.body[half:]):
		return "doubled"
	}
	return ""
}

func (j *judge) swallowed() []problem {
	if !j.hasReturned || j.err != nil || j.panicked != "" || j.fault == noFault {
		return nil
	}
	if !j.succeeded() {
		return j.problemf("The scenario returned a nil error, although that call never succeeded")
	}
	// A call that is applied twice often has another result, which is no second bug.
	sc := j.script
	if sc.resultIsSet && len(j.duplicates()) == 0 && !sc.results.sameSet(j.result.words, sc.result.words) {
		return j.problemf("The scenario returned a nil error and %s, but with no fault %s", j.result.text, sc.result.text)
	}
	return nil
}

// succeeded reports whether the call that met the fault has succeeded in the end.
func (j *judge) succeeded() bool {
	usual := j.script.usual[j.id]
	if j.faulted.succeeded(usual.status) || usual.succeeded == 0 {
		return true
	}
	// A resend need not be like the call: it may have a new cursor, or fewer items.
	ofItsKind := 0
	for _, s := range j.resends {
		id, known := j.script.identify(s)
		if s.succeeded(usual.status) && !known {
			return true
		}
		if s.succeeded(usual.status) && id == j.id {
			ofItsKind++
		}
	}
	if !j.faulted.isWrite { // a poll needs fewer sends after a wait
		return ofItsKind > 0
	}
	return j.script.count(j.sends)[j.id].succeeded >= usual.succeeded
}

// sentBetween returns how often the call was sent to the host of the fault, from and up to those times.
func (j *judge) sentBetween(from, to time.Duration) (n int) {
	afterRefusal := false
	for _, s := range j.alike {
		// gRPC sends a refused stream once more by itself.
		isTransparent := afterRefusal && s.protocol == overGRPC
		afterRefusal = s.effect == refused && !isTransparent
		if s.host == j.faulted.host && from <= s.at && s.at <= to && !isTransparent {
			n++
		}
	}
	return n
}

func (j *judge) earlyResend() []problem {
	if j.fault.first != throttled || j.sentBetween(0, j.faulted.at+askedWait-1) <= j.script.usual[j.id].sent {
		return nil
	}
	return j.problemf("It was sent again before the %v had passed", askedWait)
}

func (j *judge) burst() []problem {
	// The scenario may make several such calls, and each has a first send.
	calls := j.script.usual[j.id].sent
	if slices.ContainsFunc(j.alike, func(s *send) bool { return !s.bodyKnown }) {
		calls = j.script.sendsOf[j.id.name]
	}
	least := calls + 2
	if j.target.byContent {
		least = 3 * calls
	}
	for _, s := range j.alike[:min(len(j.alike), sendsPerCall)] {
		if n := j.sentBetween(s.at, s.at+burst); n >= least && !j.fault.cancels {
			return j.problemf("It was sent %d times within a millisecond", n)
		}
	}
	return nil
}

func (j *judge) endless() []problem {
	if j.hasReturned || (j.fault.cancels && j.isCancelled && j.stall == noStall) {
		return nil
	}
	// Two sends with one deadline have it from the whole call, and not from their attempts.
	if n := len(j.sends); n > 1 && j.stall == noStall && j.endedAt >= longestRun {
		last, before := j.sends[n-1], j.sends[n-2]
		if last.deadline.After(dates[0].Add(longestRun)) && last.deadline.Equal(before.deadline) {
			return nil
		}
	}
	return j.problemf("The scenario %s", j.whyEndless())
}

func (r *record) whyEndless() string {
	switch {
	case r.stall == onLock:
		return "waits for a mutex" + r.stalledAt + ". That is a deadlock, or the mutex is held through a wait, " +
			"which cannot pass in virtual time"
	case r.stall == stillBusy:
		return "made no call for 10 seconds of real time" + r.stalledAt + ". It spins, or waits for something outside the stage"
	case r.endedAt < longestRun:
		return fmt.Sprintf("had not given up after %d sends", len(r.sends))
	case len(r.sends) > 0 && r.sends[len(r.sends)-1].at > longestRun/2:
		return "had not given up after a day"
	}
	return "hangs: it was still waiting after a day"
}

// overrun returns how long the scenario went on after its context had ended.
func (j *judge) overrun() time.Duration {
	if !j.isCancelled || j.stall != noStall {
		return 0
	}
	return j.endedAt - j.cancelledAt
}

func (j *judge) pastCancel() []problem {
	switch {
	case j.hasReturned && j.overrun() > longestOverrun:
		return j.problemf("The scenario went on for %v after its context had ended", j.overrun().Round(time.Millisecond))
	case !j.hasReturned && j.isCancelled && j.fault.cancels && j.stall == noStall:
		return j.problemf("The scenario never returned after its context had ended")
	}
	return nil
}

// leaked reports a leak that needs no fault only once, under the fault "none".
func (j *judge) leaked() (problems []problem) {
	open := map[string]int{}
	for _, s := range j.leaks {
		open[s.name]++
		isNew := open[s.name] > j.script.leaks[s.name]
		isUsual := j.fault == noFault && s.name == j.id.name
		if (isNew || isUsual) && j.panicked == "" {
			problems = append(problems, problem{s.name, fmt.Sprintf("%s left %s open", s.name, s.leftOpen())})
		}
	}
	return problems
}

func (j *judge) panics() []problem {
	if j.panicked == "" {
		return nil
	}
	return j.problemf("There was a panic: %s", j.panicked)
}
