package retry_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

type results = []retry.Result[int]

// bulk is a service that answers each item by itself, with its negative as the value.
type bulk struct {
	answer func(round, item int) error
	rounds [][]int
}

func (b *bulk) put(_ context.Context, pending []int) (results, error) {
	b.rounds = append(b.rounds, slices.Clone(pending))
	answers := make(results, len(pending))
	for i, item := range pending {
		answers[i] = retry.Result[int]{Value: -item, Err: b.answer(len(b.rounds), item)}
	}
	clear(pending) // it is fn's own
	return answers, nil
}

func TestEachItemHasItsOwnFate(t *testing.T) {
	p := retry.Policy{Name: "load", Attempts: 2, Backoff: noWait, If: retry.Not(retry.Is(errC))}
	rec, items, last := testutil.Record(&p), upTo(6), errors.New("still\ndown")
	service := &bulk{answer: func(round, item int) error {
		return [][]error{
			{nil, errA, retry.Permanent(errB), errC, retry.ErrOutcomeUnknown, errA},
			{1: errB, 5: nil},
			{1: last},
		}[round-1][item-1]
	}}

	got, err := retry.Batch(t.Context(), p, items, service.put)

	gaveUp := &retry.Error{Name: "load", Attempts: 3, Reason: retry.ErrMaxAttempts, Last: last, Earlier: []error{errA, errB}}
	testutil.Equal(t, "results", got, results{{-1, nil}, {-2, gaveUp}, {-3, errB}, {-4, errC}, {-5, retry.ErrOutcomeUnknown}, {-6, nil}})
	testutil.Equal(t, "rounds", service.rounds, [][]int{upTo(6), {2, 6}, {2}})
	testutil.Equal(t, "the caller's items", items, upTo(6))
	testutil.Matches(t, err, last, retry.ErrMaxAttempts, errB, errC, retry.ErrOutcomeUnknown)
	testutil.Equal(t, "message", err.Error(),
		"retry load: 4 of 6 items failed, the first at index 1: retry load: gave up after 3 attempts (attempt limit): still; down")
	testutil.Equal(t, "OnRetry's error", rec.Retries[0].Err.Error(), "retry load: 2 of 6 items failed, the first at index 1: a")
	testutil.Misses(t, rec.Retries[0].Err, errB, errC)
	testutil.Equal(t, "OnDone", []error{rec.Done[0].Err, rec.Done[0].Reason}, []error{err, retry.ErrMaxAttempts})
}

func TestARoundThatStoresSomeIsProgressAndCostsBudget(t *testing.T) {
	twenty := func(round, item int) error { return []error{nil, errA}[min((item-1)/(20*round), 1)] }
	p := retry.Policy{Attempts: 2, Backoff: noWait, Budget: &retry.Budget{Burst: 30, Ratio: 1, PerSecond: -1}}
	_, err := retry.Batch(t.Context(), p, upTo(500), (&bulk{answer: twenty}).put)
	testutil.OK(t, err)

	got, err := retry.Batch(t.Context(), p, upTo(500), (&bulk{answer: twenty}).put)
	testutil.Matches(t, err, retry.ErrBudgetSpent)
	testutil.Equal(t, "items stored with the 7 retries left", slices.IndexFunc(got, func(r retry.Result[int]) bool { return r.Err != nil }), 160)
	testutil.Equal(t, "budget left", drain(p.Budget), 0)
}

func TestWhatABatchEarns(t *testing.T) {
	for failure, want := range map[error]int{nil: 1, retry.Permanent(errA): 1, retry.ErrOutcomeUnknown: 0} {
		p := retry.Policy{Budget: &retry.Budget{Ratio: 1, PerSecond: -1}}
		drain(p.Budget)
		_, _ = retry.Batch(t.Context(), p, upTo(2), (&bulk{answer: func(_, item int) error { return []error{failure, nil}[item-1] }}).put)
		testutil.Equal(t, fmt.Sprint(failure), drain(p.Budget), want)
	}
}

func TestRulesWaitsAndProgressOfAnyPendingItemCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Backoff: noWait, Rules: []retry.Rule{{If: retry.Is(errB), Attempts: 2}}}
		rec := testutil.Record(&p)
		service := &bulk{answer: func(round, item int) error {
			if round == 2 && item == 1 {
				return retry.Progress(errA)
			}
			return []error{throttled(sec), throttled(time.Minute), errB, retry.Permanent(throttled(time.Hour))}[item-1]
		}}
		_, _ = retry.Batch(t.Context(), p, upTo(4), service.put)
		testutil.Equal(t, "rounds", len(service.rounds), 3)
		testutil.Equal(t, "the wait", rec.Retries[0].Delay.Truncate(10*sec), time.Minute)
	})
}

func TestAnAnswerThatDoesNotSayWhatWasDone(t *testing.T) {
	for says, tc := range map[string]struct {
		answers results
		err     error
	}{
		"2 items it returned 0 results":                 {nil, nil},
		"2 items it returned 1 results":                 {make(results, 1), nil},
		"2 items it returned 3 results":                 {make(results, 3), nil},
		"2 items it returned 2 results and an error: a": {make(results, 2), errA},
	} {
		rounds := 0
		got, err := retry.Batch(t.Context(), retry.Policy{Backoff: noWait}, upTo(3), func(context.Context, []int) (results, error) {
			if rounds++; rounds == 1 {
				return results{{Value: 7}, {Err: errB}, {Err: errB}}, nil
			}
			return tc.answers, tc.err
		})
		testutil.Equal(t, "rounds, and the item that was done", []any{rounds, got[0]}, []any{2, retry.Result[int]{Value: 7}})
		for _, err := range []error{got[1].Err, got[2].Err, err} {
			if !errors.Is(err, retry.ErrOutcomeUnknown) || errors.Is(err, errA) != (tc.err != nil) || !strings.HasSuffix(err.Error(), says) {
				t.Errorf("got %v, want %s", err, says)
			}
		}
	}
}

func TestABatchThatNeverCallsFn(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	got, err := retry.Batch(t.Context(), retry.Policy{}, nil, new(bulk).put)
	testutil.Equal(t, "with no items", append(got, retry.Result[int]{Err: err}), results{{}})
	got, err = retry.Batch(ended, retry.Policy{}, upTo(2), new(bulk).put)
	testutil.Equal(t, "with an ended context", append(got, retry.Result[int]{Err: err}), slices.Repeat(results{{Err: context.Canceled}}, 3))
	got, err = retry.Batch(t.Context(), retry.Policy{Attempts: -1}, upTo(1), new(bulk).put)
	testutil.Matches(t, err, retry.ErrInvalidPolicy)
	testutil.Equal(t, "with an invalid policy", got, results{{Err: err}})
}

func TestADeadlineKeepsEachItemsOwnTrouble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Backoff: noWait, AttemptTimeout: sec}
		got, _ := retry.Batch(within(t, 1500*ms), p, upTo(2), func(ctx context.Context, _ []int) (results, error) {
			if <-ctx.Done(); time.Now().Nanosecond() == 0 {
				return results{{Err: errA}, {Err: errB}}, nil
			}
			return nil, ctx.Err()
		})
		testutil.Matches(t, got[1].Err, context.DeadlineExceeded, errB, retry.ErrAttemptTimeout)
		testutil.Misses(t, got[1].Err, errA)
	})
}

func TestABatchThatSucceedsAllocatesFourTimes(t *testing.T) {
	for _, n := range []int{1000, 10_000} {
		items, answers := upTo(n), make(results, n)
		testutil.Equal(t, "allocations", testing.AllocsPerRun(20, func() {
			_, _ = retry.Batch(t.Context(), retry.Policy{}, items, func(context.Context, []int) (results, error) { return answers, nil })
		}), 4)
	}
}

func TestTheErrorOfAHugeBatchIsShortAndLooksAtEachItemOnce(t *testing.T) {
	looks := 0
	failure := lookedAt{&looks}
	_, err := retry.Batch(t.Context(), retry.Policy{Attempts: 1}, upTo(100_000), (&bulk{answer: func(_, _ int) error { return failure }}).put)
	looks = 0
	testutil.Misses(t, err, errA)
	testutil.AtMost(t, "the message's length", len(err.Error()), 300)
	testutil.Equal(t, "looks", looks, 100_001)
}

type lookedAt struct{ looks *int }

func (e lookedAt) Error() string { *e.looks++; return "looked at" }
func (e lookedAt) Is(error) bool { *e.looks++; return false }

// A ledger is a bulk service that remembers what it stored and what it refused.
type ledger struct {
	*rand.Rand
	size                           int
	sent, stored, refused, doubted map[int]int
	wavered                        map[int]int // by a failure that is marked Idempotent
}

func (l *ledger) put(ctx context.Context, pending []int) (results, error) {
	isSettled := func(item int) bool { return l.stored[item]+l.refused[item]+l.doubted[item] > 0 }
	if len(pending) == 0 || len(pending) > l.size || l.size == retry.Unlimited && !slices.IsSorted(pending) || slices.ContainsFunc(pending, isSettled) {
		panic(fmt.Sprint("sent ", pending))
	}
	count := func(counts map[int]int) {
		for _, item := range pending {
			counts[item]++
		}
	}
	count(l.sent)
	fault := l.IntN(24)
	switch time.Sleep(ms); fault {
	case 0, 1, 2:
		return nil, errA
	case 3, 4:
		<-ctx.Done()
		return nil, ctx.Err()
	case 5:
		count(l.wavered)
		return nil, harmless
	case 6:
		count(l.refused)
		return nil, errC
	}
	answers := make(results, len(pending))
	for i, item := range pending {
		switch dice := l.IntN(10); {
		case dice == 0:
			l.refused[item]++
			answers[i].Err = []error{errC, retry.Permanent(errB)}[l.IntN(2)]
		case dice < 6:
			answers[i].Err = throttled(l.IntN(3) * int(ms))
		default:
			l.stored[item]++
			answers[i].Value = -item
		}
	}
	switch fault {
	case 7:
		count(l.doubted)
		return answers, errA
	case 8:
		count(l.doubted)
		return nil, errLost
	}
	return answers, nil
}

// agrees reports whether result says of item what the ledger does.
func (l *ledger) agrees(item int, result retry.Result[int]) bool {
	done, doubted := result.Err == nil, errors.Is(result.Err, retry.ErrOutcomeUnknown)
	neverSent := !done && strings.Contains(result.Err.Error(), "never sent")
	return doubted == (l.doubted[item] > 0 || !done && l.wavered[item] > 0) && neverSent == (l.sent[item] == 0) &&
		(doubted || done == (l.stored[item] == 1)) && (!done || result.Value == -item)
}

func TestTheResultsAgreeWithTheServicesLedger(t *testing.T) {
	reasons := map[error]int{}
	for seed := range uint64(testutil.Many(5000)) {
		synctest.Test(t, func(t *testing.T) {
			l := &ledger{rand.New(rand.NewPCG(seed, 6)), retry.Unlimited, map[int]int{}, map[int]int{}, map[int]int{}, map[int]int{}, map[int]int{}}
			p := retry.Policy{Attempts: 1 + l.IntN(4), If: retry.Not(retry.Is(errC)), AttemptTimeout: sec, Budget: &retry.Budget{Burst: 1 + l.IntN(10)}}
			rec, items := testutil.Record(&p), upTo(l.IntN(20))
			ctx := canceledAfter(t, time.Duration(l.IntN(4000))*ms+ms/2)

			var got results
			var err error
			if seed%3 == 0 {
				got, err = retry.Batch(ctx, p, items, l.put)
			} else {
				l.size = 1 + l.IntN(12)
				got, err = retry.InBatches(ctx, p, items, l.size, l.put)
			}

			allDone := true
			for i, item := range items {
				if !l.agrees(item, got[i]) || got[i].Err != nil && !errors.Is(err, got[i].Err) {
					t.Fatalf("seed %d: item %d was stored %d times, and has %v", seed, item, l.stored[item], got[i])
				}
				allDone = allDone && got[i].Err == nil
			}
			if (err == nil) != allDone || len(got) != len(items) {
				t.Errorf("seed %d: %d results for %d items, and %v", seed, len(got), len(items), err)
			}
			reasons[rec.Done[0].Reason]++
		})
	}
	testutil.Equal(t, fmt.Sprint("ways of ending: ", reasons), len(reasons), 4)
}
