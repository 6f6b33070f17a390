package race

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/retrykit/retrykit/retry"
)

type user struct{ name string }

func wrong(ctx context.Context, h *retry.Hedge, u *user, byRun map[int]bool, list []int, mu *sync.Mutex) {
	var runs int
	var err error
	retry.Hedged(ctx, retry.Policy{}, h, func(_ context.Context, n int) (int, error) {
		runs++                 // want "both copies of a hedged call may write runs at once"
		u.name, err = "", nil  // want "may write u.name"
		byRun[n] = true        // want "may write byRun.n."
		list[0] = n            // want "may write list.0."
		list = append(list, n) // want "may write list"
		mu.Lock()
		runs++
		mu.Unlock()
		runs-- // want "may write runs"
		return 0, err
	})
}

func right(ctx context.Context, h *retry.Hedge, users []user, byRun map[int]*user, mu *sync.Mutex) {
	var runs int
	var once sync.Once
	var won atomic.Bool
	retry.Hedged(ctx, retry.Policy{}, h, func(_ context.Context, n int) (own int, _ error) {
		own, _ = n, n
		i := n - 1
		users[n].name, users[i], byRun[n].name = "", user{}, ""
		once.Do(func() { runs++ })
		if n == 1 {
			runs++
		}
		switch {
		case won.CompareAndSwap(false, true):
			runs++
		}
		mu.Lock()
		defer mu.Unlock()
		runs++
		return own, nil
	})
	retry.Hedged(ctx, retry.Policy{}, h, func(_ context.Context, n int) (int, error) {
		if n > 1 {
			return 0, nil
		}
		runs++
		return 0, nil
	})
	retry.Hedged(ctx, retry.Policy{}, nil, func(context.Context, int) (int, error) { runs++; return 0, nil })
	retry.Run(ctx, retry.Policy{}, func(context.Context) error { runs++; return nil })
}
