package retrytest

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A Finding is one thing that went wrong in one run.
type Finding struct {
	Call    string // the call that met the fault, such as "POST /charges" or "POST /charges~2"
	Fault   string // such as "lost"; "none" for a leak that needs no fault
	Verdict string // such as "duplicate"
	Detail  string // what is wrong, what was sent and when, and the usual cure
}

// Rehearse runs each fault as a subtest, which fails if it has a finding. The package's
// documentation lists the faults and the verdicts.
//
// It first runs scenario with no fault, to learn its calls and its result. It fails the
// test if that run returns an error, makes no call through the [Stage], or makes more
// than 250. It then runs scenario again for each call and each fault, one run at a time.
//
// Each run is in a bubble of [testing/synctest], where waits take no real time. So scenario
// must build all that it uses: its clients, its servers' state and its data. A channel, a
// timer or a pool that is shared between runs stops the whole program. scenario should
// return its errors, and not call t.Fatal.
//
// A call is named by its method and path, by its gRPC method, or by its SQL verb and
// table. A part that is random shows as {id}, and a second call of one name ends in ~2.
// Calls of one name that race are numbered by their content. To make one run alone, use
// the flag that a failure prints, such as -run 'TestPay/POST_charges/lost$'.
func Rehearse[T any](t *testing.T, scenario func(context.Context, *Stage) (T, error)) {
	t.Helper()
	r := newRehearsal(t, scenario)
	for _, c := range r.script.calls {
		t.Run(subtestName(c.name), func(t *testing.T) {
			for _, f := range c.faults() {
				t.Run(f.name, func(t *testing.T) {
					if r.hasSpun {
						t.Skip("an earlier run never ended, and may still be using a processor or the database")
					}
					for _, found := range r.try(t, c, f) {
						_, _ = fmt.Fprintf(t.Output(), "%s: %s\nTo repeat: go test -run '%s'\n",
							found.Verdict, found.Detail, r.runPattern(t.Name(), c, f))
						t.Fail()
					}
				})
			}
		})
	}
}

// Findings makes the same runs as [Rehearse], and returns what they found.
func Findings[T any](t *testing.T, scenario func(context.Context, *Stage) (T, error)) []Finding {
	t.Helper()
	r := newRehearsal(t, scenario)
	var all []Finding
	for _, c := range r.script.calls {
		for _, f := range c.faults() {
			if !r.hasSpun {
				all = append(all, r.try(t, c, f)...)
			}
		}
	}
	return all
}

// A scenario is the user's, with its result as words.
type scenario func(context.Context, *Stage) (result, error)

type rehearsal struct {
	scenario scenario
	script   *script
	hasSpun  bool // a run was left behind while it was still at work
}

func newRehearsal[T any](t *testing.T, typed func(context.Context, *Stage) (T, error)) *rehearsal {
	t.Helper()
	r := &rehearsal{scenario: func(ctx context.Context, s *Stage) (result, error) {
		v, err := typed(ctx, s)
		return resultOf(v), err
	}}
	var err error
	r.script, err = learn(t, r.scenario)
	if err != nil {
		t.Fatal("retrytest: ", err)
	}
	return r
}

// mostRepeats bounds the runs for one fault, where jitter may have decided the first.
const mostRepeats = 20

// try returns the findings of one fault on one call.
func (r *rehearsal) try(t *testing.T, c *call, f fault) []Finding {
	perform := func() *judge {
		run := &run{script: r.script, target: c, fault: f}
		run.perform(t, r.scenario, dates[0])
		r.hasSpun = r.hasSpun || run.stall == stillBusy
		return newJudge(run)
	}
	j := perform()
	// A sleep that ignores the context may be short by chance.
	for n := 1; n < mostRepeats && j.overrun() > 0 && j.overrun() <= longestOverrun; n++ {
		j = perform()
	}
	found := j.findings()
	// So may two waits in a row.
	if slices.ContainsFunc(found, isBackoff) && !r.hasSpun && !slices.ContainsFunc(perform().findings(), isBackoff) {
		found = slices.DeleteFunc(found, isBackoff)
	}
	return found
}

func isBackoff(f Finding) bool { return f.Verdict == backoff }

var notInSubtestName = regexp.MustCompile(`[^\pL\pN~.-]+`)

func subtestName(call string) string {
	return strings.Trim(notInSubtestName.ReplaceAllString(call, "_"), "_")
}

// runPattern returns the value of -run that picks one subtest, with only the anchors that it needs.
func (r *rehearsal) runPattern(subtest string, c *call, f fault) string {
	var calls, faults []string
	for _, other := range r.script.calls {
		calls = append(calls, subtestName(other.name))
	}
	for _, other := range c.faults() {
		faults = append(faults, other.name)
	}
	parts := strings.Split(regexp.QuoteMeta(subtest), "/")
	last := len(parts) - 1
	parts[last-1] = anchored(parts[last-1], subtestName(c.name), calls)
	parts[last] = anchored(parts[last], f.name, faults)
	return strings.Join(parts, "/")
}

// anchored returns pattern, which matches name, such that it matches none of the other names.
func anchored(pattern, name string, names []string) string {
	if slices.ContainsFunc(names, func(other string) bool { return other != name && strings.HasPrefix(other, name) }) {
		pattern += "$"
	}
	if slices.ContainsFunc(names, func(other string) bool { return strings.LastIndex(other, name) > 0 }) {
		pattern = "^" + pattern
	}
	return pattern
}
