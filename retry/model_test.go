package retry_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// A step is what one attempt does.
type step struct {
	takes                              time.Duration
	kind                               error // nil succeeds
	permanent, progress, unknown, veto bool
	asks                               time.Duration
}

func (s step) err() error {
	err := s.kind
	if err != nil && s.unknown {
		err = errors.Join(err, retry.ErrOutcomeUnknown)
	}
	if s.permanent {
		err = retry.Permanent(err)
	}
	if s.progress {
		err = retry.Progress(err)
	}
	if s.asks > 0 {
		err = retry.After(s.asks, err)
	}
	return err
}

// A scenario is a policy, a context and a script. Times are a few nanoseconds,
// so that limits are often met exactly, and so that the tenth that is added at
// random to a requested wait rounds to nothing.
type scenario struct {
	policy   retry.Policy
	deadline time.Duration // 0 is none
	steps    []step        // the last succeeds
}

func randomScenario(r *rand.Rand) scenario {
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	maybe := func(n, limit int) time.Duration {
		if oneIn(n) {
			return time.Duration(r.IntN(limit))
		}
		return 0
	}
	kind := func() error { return sentinels[r.IntN(3)] }
	backoff := func() retry.Backoff { return retry.Schedule{maybe(1, 9), maybe(1, 9), maybe(1, 9)} }

	s := scenario{deadline: maybe(3, 60), policy: retry.Policy{
		Attempts: r.IntN(8), Backoff: backoff(),
		AttemptTimeout: maybe(3, 5), MaxElapsed: maybe(3, 60), MaxRetryAfter: maybe(3, 9),
	}}
	if oneIn(4) {
		s.policy.If = retry.Not(retry.Is(kind()))
	}
	if oneIn(3) {
		s.policy.Budget = &retry.Budget{Burst: 1 + r.IntN(6), Ratio: 1, PerSecond: -1}
	}
	for range r.IntN(3) {
		rule := retry.Rule{If: retry.Is(kind(), kind()), Attempts: r.IntN(5)}
		if oneIn(2) {
			rule.Backoff = backoff()
		}
		s.policy.Rules = append(s.policy.Rules, rule)
	}
	for range r.IntN(16) {
		s.steps = append(s.steps, step{
			takes: maybe(2, 6), kind: kind(), asks: maybe(4, 10),
			permanent: oneIn(40), progress: oneIn(6), unknown: oneIn(40), veto: oneIn(40),
		})
	}
	s.steps = append(s.steps, step{veto: oneIn(2)})
	return s
}

// An outcome is what can be seen of a call.
type outcome struct {
	Starts   []time.Duration
	Ended    time.Duration
	Kind     error // of the error returned
	TimedOut bool
	Reason   error
	Budget   int // retries left
}

// predict follows the table in the package's documentation, row by row.
func (s scenario) predict() (o outcome) {
	p := s.policy
	limit := p.Attempts
	if limit == 0 {
		limit = map[bool]int{false: 10, true: retry.Unlimited}[p.MaxElapsed > 0]
	}
	burst := 0
	if p.Budget != nil {
		burst = p.Budget.Burst
	}
	o.Budget = burst
	var since time.Duration // of the last progress
	unknown := false
	var rules []int // the rule of each failure since then, or -1
	for _, st := range s.steps {
		o.Starts = append(o.Starts, o.Ended)
		o.Ended, unknown = o.Ended+st.takes, st.unknown
		o.Kind, o.TimedOut = st.kind, st.kind != nil && p.AttemptTimeout > 0 && st.takes >= p.AttemptTimeout
		if st.progress {
			since, rules = o.Ended, nil
		}
		rules = append(rules, slices.IndexFunc(p.Rules, func(r retry.Rule) bool { return r.If(st.kind) }))
		wait, ruleUsedUp := s.backoff(rules)
		wait = max(wait, st.asks)
		left := since + p.MaxElapsed - o.Ended
		if p.MaxElapsed > 0 && left > 0 && st.asks <= left {
			wait = min(wait, left)
		}

		switch {
		case st.kind == nil, st.permanent, st.unknown, st.veto:
		case s.deadline > 0 && o.Ended >= s.deadline:
			o.Reason = context.DeadlineExceeded
		case p.If != nil && !p.If(st.kind):
		case len(rules) >= limit, ruleUsedUp:
			o.Reason = retry.ErrMaxAttempts
		case p.MaxRetryAfter > 0 && st.asks > p.MaxRetryAfter:
			o.Reason = retry.ErrMaxRetryAfter
		case p.MaxElapsed > 0 && wait > left:
			o.Reason = retry.ErrMaxElapsed
		case s.deadline > 0 && o.Ended+wait >= s.deadline:
			o.Reason = retry.ErrDeadlineTooNear
		case p.Budget != nil && o.Budget == 0:
			o.Reason = retry.ErrBudgetSpent
		default:
			o.Ended, o.Budget = o.Ended+wait, max(o.Budget-1, 0)
			continue
		}
		break
	}
	if o.Reason == nil && !unknown {
		o.Budget = min(o.Budget+1, burst)
	}
	return o
}

// backoff takes the rule of each failure so far, and judges the last.
func (s scenario) backoff(rules []int) (wait time.Duration, ruleUsedUp bool) {
	ruleAt := func(i int) retry.Rule {
		if i < 0 {
			return retry.Rule{}
		}
		return s.policy.Rules[i]
	}
	last := rules[len(rules)-1]
	ofRule, ofPolicy := 0, 0
	for _, i := range rules {
		if i == last {
			ofRule++
		}
		if ruleAt(i).Backoff == nil {
			ofPolicy++
		}
	}
	rule := ruleAt(last)
	ruleUsedUp = rule.Attempts > 0 && ofRule >= rule.Attempts
	if rule.Backoff != nil {
		return rule.Backoff.Delay(ofRule, nil), ruleUsedUp
	}
	return s.policy.Backoff.Delay(ofPolicy, nil), ruleUsedUp
}

func (s scenario) run(t *testing.T) (o outcome) {
	ctx, start := t.Context(), time.Now()
	if s.deadline > 0 {
		ctx = within(t, s.deadline)
	}
	_, err := retry.Do(ctx, s.policy, func(_ context.Context, attempt int) (int, bool, error) {
		o.Starts = append(o.Starts, time.Since(start))
		st := s.steps[attempt-1]
		time.Sleep(st.takes)
		return 0, !st.veto, st.err()
	})
	o.Ended = time.Since(start)
	if gaveUp, ok := errors.AsType[*retry.Error](err); ok {
		o.Reason, err = gaveUp.Reason, gaveUp.Last
	}
	if i := slices.IndexFunc(sentinels, func(kind error) bool { return errors.Is(err, kind) }); i >= 0 {
		o.Kind = sentinels[i]
	}
	o.TimedOut = errors.Is(err, retry.ErrAttemptTimeout)
	if s.policy.Budget != nil {
		o.Budget = drain(s.policy.Budget)
	}
	return o
}

func TestTheLoopAgreesWithAModelOfItsTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reasons := map[error]int{}
		for seed := range uint64(testutil.Many(10_000)) {
			s := randomScenario(rand.New(rand.NewPCG(seed, 0)))
			want := s.predict()
			if testutil.Equal(t, fmt.Sprint("seed ", seed), s.run(t), want); t.Failed() {
				t.Fatalf("%+v", s)
			}
			reasons[want.Reason]++
		}
		testutil.Equal(t, fmt.Sprint("ways of ending reached: ", reasons), len(reasons), 7)
	})
}

func TestNextAgreesWithTheLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for seed := range uint64(testutil.Many(3000)) {
			s := randomScenario(rand.New(rand.NewPCG(seed, 1)))
			p, first := s.policy, s.steps[0]
			p.MaxElapsed, p.Budget, first.progress = 0, nil, false
			fn := testutil.Always(first.err())
			_ = retry.Run(t.Context(), p, fn.Run)

			starts := []time.Duration{0}
			for {
				delay, again := s.policy.Next(len(starts), first.err())
				if !again {
					break
				}
				starts = append(starts, starts[len(starts)-1]+delay)
			}
			testutil.Equal(t, fmt.Sprint("seed ", seed), starts, fn.Starts)
		}
	})
}
