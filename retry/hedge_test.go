package retry_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// A run is what one run of fn does, unless its context ends first.
type run struct {
	takes time.Duration
	err   error
}

// running returns an fn whose run n is runs[n-1], or the last. Its value is n.
func running(runs ...run) func(context.Context, int) (int, error) {
	return func(ctx context.Context, n int) (int, error) {
		r := runs[min(n, len(runs))-1]
		select {
		case <-time.After(r.takes):
			return n, r.err
		case <-ctx.Done():
			return n, ctx.Err()
		}
	}
}

func TestTheRace(t *testing.T) {
	const hour = time.Hour
	for name, tc := range map[string]struct {
		runs            []run
		value           int
		err             error
		took            time.Duration
		attempt, hedges int
	}{
		"an answer before the wait":    {[]run{{ms, nil}}, 1, nil, ms, 1, 0},
		"the copy wins":                {[]run{{hour, nil}, {sec, nil}}, 2, nil, 2 * sec, 1, 1},
		"the first wins":               {[]run{{3 * sec, nil}, {hour, nil}}, 1, nil, 3 * sec, 1, 1},
		"a refused error wins":         {[]run{{hour, nil}, {sec, errC}}, 2, errC, 2 * sec, 1, 1},
		"a permanent error wins":       {[]run{{2 * sec, retry.Permanent(errA)}, {hour, nil}}, 1, errA, 2 * sec, 1, 1},
		"a fast failure does not":      {[]run{{5 * sec, nil}, {ms, errA}}, 1, nil, 5 * sec, 1, 1},
		"nor does the first's":         {[]run{{2 * sec, errA}, {4 * sec, nil}}, 2, nil, 5 * sec, 1, 1},
		"a failure before the wait":    {[]run{{ms, errA}, {ms, nil}}, 2, nil, 10*sec + 2*ms, 2, 0},
		"both fail, and then a retry":  {[]run{{3 * sec, errA}, {sec, errB}, {ms, nil}}, 3, nil, 13*sec + ms, 2, 1},
		"the timeout bounds the race":  {[]run{{hour, nil}, {hour, nil}, {hour, nil}, {sec, nil}}, 4, nil, 72 * sec, 2, 2},
		"the earlier's Progress holds": {[]run{{ms, errA}, {3 * sec, errA}, {sec, retry.Progress(errA)}, {ms, nil}}, 4, nil, 23*sec + 2*ms, 3, 1},
	} {
		virtual(t, name, func(t *testing.T) {
			p := retry.Policy{Attempts: 2, If: retry.Not(retry.Is(errC)), Backoff: retry.Constant(10 * sec), AttemptTimeout: time.Minute}
			rec, start := testutil.Record(&p), time.Now()

			v, err := retry.Hedged(t.Context(), p, &retry.Hedge{After: sec}, running(tc.runs...))

			testutil.Equal(t, "error", err, tc.err)
			testutil.Equal(t, "value, attempts, hedges", []int{v, rec.Done[0].Attempt, rec.Done[0].Hedges}, []int{tc.value, tc.attempt, tc.hedges})
			testutil.Equal(t, "time taken", time.Since(start), tc.took)
			testutil.Equal(t, "the log has the count", strings.HasSuffix(rec.Log(), fmt.Sprintf(" hedges=%d\n", tc.hedges)), tc.hedges > 0)
		})
	}
}

func TestIfBothFailItIsWithTheLaterErrorAndTheLongerWait(t *testing.T) {
	for _, runs := range [][]run{{{2 * sec, throttled(time.Minute)}, {2 * sec, errB}}, {{3 * sec, errB}, {sec, throttled(time.Minute)}}} {
		synctest.Test(t, func(t *testing.T) {
			_, err := retry.Hedged(t.Context(), retry.Policy{MaxRetryAfter: sec}, &retry.Hedge{After: sec}, running(runs...))
			testutil.Equal[error](t, "error", err, &retry.Error{Attempts: 1, Reason: retry.ErrMaxRetryAfter, Last: errB})
		})
	}
}

func TestACopyThatFailsHasItsContextEndedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var contexts [3]context.Context
		fn := running(run{2 * sec, errA}, run{2 * sec, errB})
		_, _ = retry.Hedged(t.Context(), retry.Policy{Attempts: 1}, &retry.Hedge{After: sec}, func(ctx context.Context, n int) (int, error) {
			contexts[n] = ctx
			return fn(ctx, n)
		})
		testutil.Matches(t, contexts[1].Err(), context.Canceled)
		testutil.Matches(t, contexts[2].Err(), context.Canceled)
	})
}

func TestAHedgedCallReturnsOnlyWhenBothCopiesHave(t *testing.T) {
	for slow := 1; slow <= 2; slow++ {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			var contexts [3]context.Context
			v, err := retry.Hedged(t.Context(), retry.Policy{}, &retry.Hedge{After: sec}, func(ctx context.Context, n int) (int, error) {
				if contexts[n] = ctx; n == slow {
					<-ctx.Done()
					time.Sleep(time.Minute)
				} else {
					time.Sleep(5*sec - time.Since(start))
				}
				return n, nil
			})
			testutil.OK(t, err)
			testutil.Equal(t, "winner and seconds", []int{v, int(time.Since(start) / sec)}, []int{3 - slow, 65})
			testutil.Matches(t, contexts[v].Err(), context.Canceled)
		})
	}
}

func TestACrashInEitherCopyReachesTheCaller(t *testing.T) {
	for name, tc := range map[string]struct {
		n     int
		after time.Duration
		crash func()
		want  any
	}{
		"the first":      {1, 2 * sec, func() { panic("boom") }, "boom"},
		"the extra":      {2, sec, func() { panic("boom") }, "boom"},
		"a loser":        {2, 2 * time.Hour, func() { panic("boom") }, "boom"},
		"before a copy":  {1, 0, func() { panic("boom") }, "boom"},
		"runtime.Goexit": {2, sec, runtime.Goexit, nil},
	} {
		virtual(t, name, func(t *testing.T) {
			var busy atomic.Int64
			var wg sync.WaitGroup
			start := time.Now()
			wg.Go(func() {
				defer func() { testutil.Equal(t, "panic", recover(), tc.want) }()
				_, _ = retry.Hedged(t.Context(), retry.Policy{}, &retry.Hedge{After: sec}, func(ctx context.Context, n int) (int, error) {
					busy.Add(1)
					defer busy.Add(-1)
					if n == tc.n {
						time.Sleep(tc.after)
						tc.crash()
					}
					return running(run{time.Hour, nil})(ctx, n)
				})
				t.Error("Hedged returned")
			})
			wg.Wait()
			testutil.Equal(t, "copies running", busy.Load(), 0)
			testutil.Equal(t, "time taken", time.Since(start), tc.after+time.Duration(tc.n-1)*sec)
		})
	}
}

func TestAnInvalidHedge(t *testing.T) {
	for want, h := range map[string]*retry.Hedge{
		"Hedge.After is -1s": {After: -sec}, "Hedge.Ratio is -0.1": {Ratio: -0.1},
		"Hedge.Ratio is 1.5, want 0 to 1": {Ratio: 1.5}, "Hedge.Ratio is NaN": {Ratio: math.NaN()},
	} {
		_, err := retry.Hedged(t.Context(), retry.Policy{}, h, func(context.Context, int) (int, error) { panic("called") })
		if !errors.Is(err, retry.ErrInvalidPolicy) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// copies makes calls, whose runs do as runs gives, and returns how many copies they started.
func copies(t *testing.T, h *retry.Hedge, calls int, runs func() []run) (started int) {
	p := retry.Policy{Attempts: 1, Budget: emptyBudget(), OnDone: func(_ context.Context, e retry.Event) { started += e.Hedges }}
	for range calls {
		_, _ = retry.Hedged(t.Context(), p, h, running(runs()...))
	}
	return started
}

func always(runs ...run) func() []run { return func() []run { return runs } }

func TestTheAllowance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow, down, fast := always(run{2 * sec, nil}), always(run{2 * sec, errA}), always(run{ms, nil})
		testutil.Equal(t, "with no Hedge", copies(t, nil, 10, slow), 0)
		h := &retry.Hedge{After: sec}
		testutil.Equal(t, "in an outage", copies(t, h, 1000, down), 10)
		copies(t, h, 60, always(run{ms, retry.Permanent(errA)}))
		testutil.Equal(t, "after 60 answers", copies(t, h, 100, down), 3)
		copies(t, h, 1000, fast)
		testutil.Equal(t, "after 1,000 answers", copies(t, h, 100, down), 10)
		testutil.Equal(t, "when all are slow", copies(t, h, 1001, slow), 50)
		testutil.Equal(t, "with a Ratio of 1", copies(t, &retry.Hedge{After: sec, Ratio: 1}, 100, slow), 100)
	})
}

func TestNoCopyStartsOnceTheContextHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p retry.Policy
		rec := testutil.Record(&p)
		_, err := retry.Hedged(canceledAfter(t, ms), p, &retry.Hedge{After: sec}, func(context.Context, int) (int, error) {
			time.Sleep(time.Minute)
			return 0, errA
		})
		testutil.Matches(t, err, errA, context.Canceled)
		testutil.Equal(t, "hedges", rec.Done[0].Hedges, 0)
	})
}

func TestNoCopyStartsWhileIfJudgesTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Attempts: 1, If: func(error) bool { time.Sleep(time.Minute); return true }}
		rec := testutil.Record(&p)
		_, err := retry.Hedged(t.Context(), p, &retry.Hedge{After: sec}, running(run{ms, errA}))
		testutil.Matches(t, err, errA)
		testutil.Equal(t, "hedges", rec.Done[0].Hedges, 0)
	})
}

func TestTheZeroHedgeLearnsItsWaitAndFollowsAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, h := rand.New(rand.NewPCG(1, 4)), new(retry.Hedge)
		testutil.Equal(t, "copies while it knows nothing", copies(t, h, 20, func() []run { return []run{{time.Duration(r.IntN(2)) * sec, nil}} }), 0)
		for _, median := range []time.Duration{ms, 10 * sec, 30 * ms} {
			latency := func() run { return run{time.Duration(float64(median) * math.Exp(0.25*r.NormFloat64())), nil} }
			usual := func() []run { return []run{latency(), latency()} }
			copies(t, h, 2500, usual)
			if n := copies(t, h, 2000, usual); n < 50 || n > 90 {
				t.Errorf("at a median of %v: %d copies in 2,000 calls", median, n)
			}
			start := time.Now()
			if copies(t, h, 1, always(run{100 * median, nil}, run{median, nil})); time.Since(start) > 4*median {
				t.Errorf("at a median of %v, a stall took %v", median, time.Since(start))
			}
		}
	})
}

func TestAStallInTheWarmUpDoesNotMislead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := new(retry.Hedge)
		copies(t, h, 1, always(run{100 * sec, nil}))
		copies(t, h, 19, always(run{sec, nil}))
		start := time.Now()
		copies(t, h, 1, always(run{100 * sec, nil}, run{sec, nil}))
		if took := time.Since(start); took < 3*sec || took > 4*sec {
			t.Errorf("a stall took %v", took)
		}
	})
}

// An ending is how a race may end.
type ending struct {
	value, hedges int
	took          time.Duration
}

// allowed returns every way in which the rules let a race end: where two things
// happen at once, either may come first.
func allowed(wait time.Duration, first, extra run) (endings []ending) {
	if first.takes <= wait {
		endings = append(endings, ending{1, 0, first.takes})
	}
	if first.takes < wait {
		return endings
	}
	ends, answers := [2]time.Duration{first.takes, wait + extra.takes}, [2]bool{first.err != errA, extra.err != errA}
	for this := range 2 {
		other := 1 - this
		if answers[this] && (!answers[other] || ends[this] <= ends[other]) || !answers[this] && !answers[other] && ends[this] >= ends[other] {
			endings = append(endings, ending{this + 1, 1, ends[this]})
		}
	}
	return endings
}

func TestRandomRacesObeyTheRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ties := 0
		for seed := range uint64(3000) {
			r := rand.New(rand.NewPCG(seed, 5))
			draw := func() run { return run{time.Duration(r.IntN(6)), []error{nil, errA, errB}[r.IntN(3)]} }
			wait, runs := time.Duration(1+r.IntN(3)), []run{draw(), draw()}
			p := retry.Policy{Attempts: 1, If: retry.Is(errA)}
			rec, start := testutil.Record(&p), time.Now()

			v, err := retry.Hedged(t.Context(), p, &retry.Hedge{After: wait}, running(runs...))

			want := allowed(wait, runs[0], runs[1])
			if got := (ending{v, rec.Done[0].Hedges, time.Since(start)}); !slices.Contains(want, got) || !errors.Is(err, runs[v-1].err) {
				t.Fatalf("seed %d: after %v, %v gave %v and %v; want one of %v", seed, wait, runs, got, err, want)
			}
			ties += min(len(want)-1, 1)
		}
		testutil.AtLeast(t, "ties", ties, 301)
	})
}

func TestAnAnswerBeforeTheWaitStartsNoGoroutine(t *testing.T) {
	before := runtime.NumGoroutine()
	_, err := retry.Hedged(t.Context(), retry.Policy{}, &retry.Hedge{After: time.Hour}, func(context.Context, int) (int, error) {
		testutil.Equal(t, "goroutines started", max(runtime.NumGoroutine()-before, 0), 0)
		return 0, nil
	})
	testutil.OK(t, err)
}

func TestTheErrorOfARaceAsksForTheLongerWait(t *testing.T) {
	for _, later := range []error{errB, throttled(sec)} {
		synctest.Test(t, func(t *testing.T) {
			_, err := retry.Hedged(t.Context(), retry.Policy{Attempts: 1}, &retry.Hedge{After: sec}, running(run{2 * sec, throttled(time.Hour)}, run{2 * sec, later}))
			delay, _ := retry.Policy{}.Next(1, err)
			testutil.Equal(t, "hours until an outer loop's retry", delay.Truncate(time.Hour), time.Hour)
			testutil.Equal(t, "the first wait in the tree", testutil.Holds[interface {
				error
				RetryAfter() time.Duration
			}](t, err).RetryAfter(), time.Hour)
		})
	}
}

func explode() { panic("boom") }

func TestTheLogHasTheStackOfAnExtraCopysPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p retry.Policy
		rec := testutil.Record(&p)
		testutil.Equal[any](t, "panic", panicOf(func() {
			_, _ = retry.Hedged(t.Context(), p, &retry.Hedge{After: sec}, func(ctx context.Context, n int) (int, error) {
				if n == 2 {
					explode()
				}
				return running(run{time.Hour, nil})(ctx, n)
			})
		}), "boom")
		if log := rec.Log(); !strings.Contains(log, "level=ERROR") || !strings.Contains(log, "panic=boom") || !strings.Contains(log, "retry_test.explode") {
			t.Errorf("the log is %q", log)
		}
	})
}
