package retry_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

type feed = *retry.Feed[int, int]

// counting sends from+1 up to last, and fails with errA after every few.
func counting(last, few int) func(context.Context, int, feed) error {
	return func(_ context.Context, from int, f feed) error {
		for n := from + 1; n <= last && f.Send(n, n); n++ {
			if n-from == few {
				return errA
			}
		}
		return nil
	}
}

// collect fails the test unless an error comes last, with a zero item.
func collect(t *testing.T, seq iter.Seq2[int, error]) (items []int, err error) {
	t.Helper()
	for item, e := range seq {
		testutil.OK(t, err)
		if err = e; err != nil {
			testutil.Equal(t, "the item beside the error", item, 0)
			continue
		}
		items = append(items, item)
	}
	return items, err
}

func upTo(n int) (items []int) {
	for i := range n {
		items = append(items, i+1)
	}
	return items
}

func TestAStreamThatKeepsBreakingIsWholeAndCostsNoBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Attempts: 2, Budget: emptyBudget(), MaxElapsed: sec}
		rec := testutil.Record(&p)
		seq := retry.Stream(t.Context(), p, 0, counting(6001, 3))
		testutil.Equal(t, "calls before ranging", len(rec.Done), 0)
		for range 2 {
			items, err := collect(t, seq)
			testutil.OK(t, err)
			testutil.Equal(t, "whole", fmt.Sprint(items), fmt.Sprint(upTo(6001)))
		}
		testutil.Equal(t, "retries and calls", []int{len(rec.Retries), len(rec.Done)}, []int{4000, 2})
	})
}

func TestAnAttemptThatGetsNowhereCountsAndCosts(t *testing.T) {
	heartbeat := func(_ context.Context, at int, f feed) error { f.Skip(at); return errA }
	_, err := collect(t, retry.Stream(t.Context(), retry.Policy{Attempts: 3, Backoff: noWait}, 5, heartbeat))
	testutil.Matches(t, err, errA, retry.ErrMaxAttempts)
	_, err = collect(t, retry.Stream(t.Context(), retry.Policy{Budget: emptyBudget()}, 5, heartbeat))
	testutil.Matches(t, err, errA, retry.ErrBudgetSpent)
}

func TestWhenAStreamCanBeResumed(t *testing.T) {
	const from, never = 10, -1
	for name, tc := range map[string]struct {
		first     func(feed)
		resumedAt int
	}{
		"before any item":           {func(feed) {}, from},
		"after a bookmark":          {func(f feed) { f.Skip(11) }, 11},
		"with no cursor":            {func(f feed) { f.Send(1, from) }, never},
		"inside a page":             {func(f feed) { f.Send(1, 11); f.Send(2, 11) }, never},
		"at the end of a page":      {func(f feed) { f.Send(1, from); f.Send(2, 11) }, 11},
		"after the page's bookmark": {func(f feed) { f.Send(1, 11); f.Send(2, 11); f.Skip(12) }, 12},
		"after the last page":       {func(f feed) { f.Send(1, 11); f.Send(2, from) }, never},
		"after skipping back":       {func(f feed) { f.Send(1, 11); f.Send(2, 12); f.Skip(11) }, never},
	} {
		p := retry.Policy{Backoff: noWait, Budget: &retry.Budget{Burst: 2, Ratio: 1, PerSecond: -1}}
		_ = retry.Run(t.Context(), retry.Policy{Attempts: 2, Backoff: noWait, Budget: p.Budget}, testutil.Always(errA).Run)
		resumedAt, isFirst := never, true
		_, err := collect(t, retry.Stream(t.Context(), p, from, func(_ context.Context, at int, f feed) error {
			if !isFirst {
				resumedAt = at
				return nil
			}
			isFirst = false
			tc.first(f)
			return errA
		}))
		if testutil.Equal(t, name, resumedAt, tc.resumedAt); resumedAt == never {
			testutil.Matches(t, err, errA)
			testutil.Says(t, err, "repeat an item")
			testutil.Judges(t, name+": GaveUp", retry.GaveUp, err, false)
			testutil.Equal(t, name+": budget left", drain(p.Budget), 1)
		}
	}
}

func TestAStreamThatCannotBeginOpensNothing(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	never := func(context.Context, int, feed) error { panic("called") }
	_, err := collect(t, retry.Stream(ended, retry.Policy{}, 0, never))
	testutil.Matches(t, err, context.Canceled)
	_, err = collect(t, retry.Stream(t.Context(), retry.Policy{Attempts: -1}, 0, never))
	testutil.Matches(t, err, retry.ErrInvalidPolicy)
}

func TestAConsumersStopIsASuccess(t *testing.T) {
	var p retry.Policy
	rec := testutil.Record(&p)
	var kept feed
	for _, err := range retry.Stream(t.Context(), p, 0, func(ctx context.Context, _ int, f feed) error {
		kept = f
		if first, second := f.Send(1, 1), f.Send(2, 2); first || second {
			t.Errorf("after the consumer has stopped, Send gives %v and then %v", first, second)
		}
		testutil.Matches(t, ctx.Err(), context.Canceled)
		return errA
	}) {
		testutil.OK(t, err)
		break
	}
	if kept.Send(3, 3) {
		t.Error("Send takes an item after its attempt has ended")
	}
	testutil.Equal(t, "OnDone's error", rec.Done[0].Err, nil)
}

func TestAFeedKeptPastItsAttemptDoesNothing(t *testing.T) {
	var old feed
	var starts []int
	items, _ := collect(t, retry.Stream(t.Context(), retry.Policy{Attempts: 3, Backoff: noWait}, 0, func(_ context.Context, at int, f feed) error {
		if starts = append(starts, at); old != nil {
			old.Send(1, 1)
			old.Skip(2)
		}
		old = f
		return errA
	}))
	testutil.Equal(t, "items and starts", [][]int{items, starts}, [][]int{nil, {0, 0, 0}})
}

func TestTheIdleTimeout(t *testing.T) {
	p := retry.Policy{Attempts: 1, AttemptTimeout: sec}
	virtual(t, "spares a slow consumer and a source with a heartbeat", func(t *testing.T) {
		for _, err := range retry.Stream(t.Context(), p, 0, func(_ context.Context, _ int, f feed) error {
			for n := range 5 {
				time.Sleep(sec - 1)
				f.Skip(n)
				time.Sleep(sec - 1)
				f.Send(n, n+1)
			}
			return nil
		}) {
			testutil.OK(t, err)
			time.Sleep(time.Hour)
		}
	})
	virtual(t, "ends a silence, and nil does not hide it", func(t *testing.T) {
		start := time.Now()
		items, err := collect(t, retry.Stream(t.Context(), p, 0, func(ctx context.Context, _ int, f feed) error {
			f.Send(1, 1)
			<-ctx.Done()
			f.Send(2, 2)
			return nil
		}))
		testutil.Matches(t, err, retry.ErrAttemptTimeout, context.DeadlineExceeded)
		testutil.Misses(t, err, context.Canceled)
		testutil.Equal(t, "items and time", append(items, int(time.Since(start))), []int{1, int(sec)})
	})
}

func TestAPanicInTheConsumerEndsFnsContext(t *testing.T) {
	var seen context.Context
	testutil.Equal[any](t, "panic", panicOf(func() {
		for _, err := range retry.Stream(t.Context(), retry.Policy{}, 0, func(ctx context.Context, _ int, f feed) error { seen = ctx; f.Send(1, 1); return nil }) {
			testutil.OK(t, err)
			panic("boom")
		}
	}), "boom")
	testutil.Matches(t, seen.Err(), context.Canceled)
}

func TestAnItemDoesNotAllocate(t *testing.T) {
	for _, err := range retry.Stream(t.Context(), retry.Policy{AttemptTimeout: time.Hour}, 0, func(_ context.Context, _ int, f feed) error {
		testutil.Equal(t, "allocations", testing.AllocsPerRun(1000, func() { f.Send(1, 1); f.Skip(2) }), 0)
		return nil
	}) {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestManyBreaksTakeFlatMemory(t *testing.T) {
	breaks := testutil.Many(100_000)
	var early, late int64
	for n, err := range retry.Stream(t.Context(), retry.Policy{Backoff: noWait, AttemptTimeout: time.Hour}, 0, counting(breaks, 1)) {
		testutil.OK(t, err)
		switch n {
		case 100:
			early = testutil.LiveHeap()
		case breaks:
			late = testutil.LiveHeap()
		}
	}
	if late == 0 || late-early > 100<<10 {
		t.Errorf("the heap went from %d to %d bytes", early, late)
	}
}

// pagedSource serves 1 to total in pages, with breaks and silences. A page's
// items share its cursor. Half the time it answers a false Send with nil.
func pagedSource(r *rand.Rand, total, page int) func(context.Context, int, feed) error {
	return func(ctx context.Context, at int, f feed) error {
		for n := at + 1; n <= total; n++ {
			switch r.IntN(12) {
			case 0:
				return errA
			case 1:
				<-ctx.Done()
			case 2:
				f.Skip(at)
			}
			time.Sleep(time.Duration(r.IntN(3)) * ms)
			if n%page == 0 {
				at = n
			}
			if !f.Send(n, at) {
				return []error{nil, ctx.Err()}[r.IntN(2)]
			}
		}
		return nil
	}
}

func TestAStreamGivesEachItemOnceAndInOrderOrAnError(t *testing.T) {
	endings := map[string]int{}
	for seed := range uint64(testutil.Size(400, 1500)) {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 2))
			total, stopAt := r.IntN(30), 1+r.IntN(100)
			p := retry.Policy{Attempts: 2 + r.IntN(3), AttemptTimeout: sec}
			rec := testutil.Record(&p)
			ctx := canceledAfter(t, time.Duration(r.IntN(20_000))*ms+ms/2)

			got, ending := 0, "whole"
			var last error
			for item, err := range retry.Stream(ctx, p, 0, pagedSource(r, total, 1+r.IntN(2))) {
				testutil.OK(t, last)
				if last = err; err != nil {
					ending = fmt.Sprint("error ", retry.GaveUp(err), errors.Is(err, context.Canceled))
					continue
				}
				got++
				testutil.Equal(t, fmt.Sprint("seed ", seed), item, got)
				if time.Sleep(time.Duration(r.IntN(10)/9) * 2 * sec); got == stopAt {
					ending = "stopped"
					break
				}
			}
			if ending == "whole" && got != total || len(rec.Done) != 1 || rec.Done[0].Err != last {
				t.Errorf("seed %d: %d of %d items, then %v; OnDone: %v", seed, got, total, last, rec.Done)
			}
			endings[ending]++
		})
	}
	if len(endings) < 5 {
		t.Errorf("too few ways of ending: %v", endings)
	}
}

func TestAnAttemptEndsOnlyWhenASendOnAnotherGoroutineHas(t *testing.T) {
	inside, returning := make(chan struct{}), make(chan struct{})
	var starts, got []int
	for item, err := range retry.Stream(t.Context(), retry.Policy{Backoff: noWait}, 0, func(_ context.Context, at int, f feed) error {
		starts = append(starts, at)
		if at > 0 {
			f.Send(2, 2)
			return nil
		}
		go f.Send(1, 1)
		<-inside
		close(returning)
		return errA
	}) {
		testutil.OK(t, err)
		if item == 1 {
			close(inside)
			<-returning
			time.Sleep(10 * ms) // time for a stream that does not wait to go on
		}
		got = append(got, item)
	}
	testutil.Equal(t, "items and starts", [][]int{got, starts}, [][]int{{1, 2}, {0, 1}})
}

func TestAHeartbeatMayComeDuringASend(t *testing.T) {
	var heartbeat func()
	for _, err := range retry.Stream(t.Context(), retry.Policy{}, 0, func(_ context.Context, _ int, f feed) error {
		heartbeat = func() { f.Skip(1) }
		if !f.Send(1, 1) {
			t.Error("Send refuses the item")
		}
		return nil
	}) {
		testutil.OK(t, err)
		heartbeat()
	}
}
