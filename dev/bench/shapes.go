package main

import (
	"context"
	"io"
	"iter"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"

	"github.com/retrykit/retrykit/retry"
)

func shapeContests(ctx context.Context) []contest {
	var plain retry.Policy
	timed := retry.Policy{AttemptTimeout: time.Hour}
	byHand := entry{"hand-written iterator", summing(func(yield func(int, error) bool) {
		for n := 0; n < streamItems && ctx.Err() == nil && yield(n, nil); n++ {
			continue
		}
	})}
	bare := entry{"the source alone", reading(zeros{})}

	hedge := func(h *retry.Hedge) func() {
		w := new(work)
		fn := func(context.Context, int) (int, error) { return w.do() }
		return func() { w.check(retry.Hedged(ctx, retry.Policy{Attempts: 1}, h, fn)) }
	}
	failsafeHedge := func(policy hedgepolicy.HedgePolicy[int]) []entry {
		w, executor := new(work), failsafe.With(policy).WithContext(ctx)
		fn := w.do
		return []entry{{"failsafe-go", func() { w.check(executor.Get(fn)) }}}
	}
	// Its fixed wait is the faster of its two, and the only one that starts no copy here.
	fixed := failsafeHedge(hedgepolicy.NewWithDelay[int](time.Second))

	return []contest{
		{title: "stream: 1,000 items", ours: summing(counting(ctx, plain)), peers: []entry{byHand}},
		{title: "stream: 1,000 items, with AttemptTimeout", ours: summing(counting(ctx, timed)), peers: []entry{byHand}},
		{title: "reader: a Read of 32 KiB", ours: reading(must(retry.NewReader(ctx, plain, openZeros))), peers: []entry{bare}},
		{title: "reader: a Read of 32 KiB, with AttemptTimeout", ours: reading(must(retry.NewReader(ctx, timed, openZeros))), peers: []entry{bare}},
		{title: "hedge: an answer before a fixed wait", ours: hedge(&retry.Hedge{After: time.Second}), peers: fixed, bar: 0.5},
		{title: "hedge: an answer before a learnt wait", ours: hedge(new(retry.Hedge)), peers: fixed, bar: 0.5},
		{title: "hedge: a learnt wait, from all cores", ours: hedge(new(retry.Hedge)), peers: fixed, bar: 0.5, parallel: true},
	}
}

const streamItems = 1000

func counting(ctx context.Context, p retry.Policy) iter.Seq2[int, error] {
	return retry.Stream(ctx, p, 0, func(_ context.Context, from int, feed *retry.Feed[int, int]) error {
		for n := from; n < streamItems && feed.Send(n, n+1); n++ {
			continue
		}
		return nil
	})
}

//go:noinline
func summing(seq iter.Seq2[int, error]) func() {
	return func() {
		sum := 0
		for n, err := range seq {
			sum += must(n, err)
		}
		expect(sum == streamItems*(streamItems-1)/2)
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error)            { clear(p); return len(p), nil }
func (zeros) ReadAt(p []byte, _ int64) (int, error) { clear(p); return len(p), nil }

func openZeros(context.Context, int64) (io.ReadCloser, error) { return io.NopCloser(zeros{}), nil }

func reading(r io.Reader) func() {
	buf := make([]byte, 32<<10)
	return func() { expect(must(r.Read(buf)) == len(buf)) }
}
