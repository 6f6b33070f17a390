package rollback

import (
	"context"
	"database/sql"
	"time"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

type report struct {
	ids   []int
	total int
}

func (r *report) reset() { *r = report{} }

func each(func(int))  {}
func onCommit(func()) {}
func load(*report)    {}

var global []int

func wrong(ctx context.Context, tx retrysql.Transactor[*sql.Tx], items []int, r *report, out *[]int) {
	var ids, late []int
	var total, count int
	byKey := map[int]int{}
	retrysql.Run(ctx, retry.Policy{}, tx, func(context.Context, *sql.Tx) error {
		for _, item := range items {
			ids = append(ids, item) // want "ids keeps what a rolled-back attempt added, so a retry adds it again"
			count++                 // want "count keeps"
			byKey[item] += 1        // want "byKey.item. keeps"
		}
		total += items[0]            // want "total keeps"
		r.total = r.total - items[0] // want "r.total keeps"
		*out = append(*out, 1)       // want "out keeps"
		each(func(id int) {
			global = append(global, id) // want "global keeps"
		})
		late = append(late, 1) // want "late keeps"
		late = nil
		return nil
	})
}

func right(ctx context.Context, tx retrysql.Transactor[*sql.Tx], items []int, a, b, c *report) {
	var ids, reused, hooked, copied, committed []int
	var errs []error
	var total, runs, calls, retries int
	var spent time.Duration
	byKey, zeroed := map[int]int{}, map[int]int{}
	p := retry.Policy{OnRetry: func(context.Context, retry.Event) { hooked = nil }}
	retrysql.Run(ctx, p, tx, func(_ context.Context, tx *sql.Tx) error {
		runs++
		calls += 1
		ids = ids[:0]
		clear(byKey)
		a.reset()
		*b = report{}
		load(c)
		err := tx.QueryRow("").Scan(&total)
		errs = append(errs, err)
		spent += time.Since(time.Time{})
		for key := range zeroed {
			zeroed[key] = 0
		}
		var own []int
		for _, item := range items {
			own, ids, hooked = append(own, item), append(ids, item), append(hooked, item)
			a.ids, b.ids, c.ids = append(a.ids, item), append(b.ids, item), append(c.ids, item)
			total += item
			byKey[item]++
			zeroed[item]++
			retries++
		}
		reused = append(reused[:0], own...)
		copied = append(items, 1)
		onCommit(func() { committed = append(committed, 1) })
		return nil
	})
	var seen []int
	once := retry.Policy{Attempts: 1}
	retrysql.Run(ctx, once, tx, func(context.Context, *sql.Tx) error { seen = append(seen, 1); return nil })
	retry.Run(ctx, retry.Policy{}, func(context.Context) error { seen = append(seen, 1); return nil })
	_ = copied
}

func inOnce(ctx context.Context, l *retrysql.Ledger[*sql.Tx], amount int) (total int) {
	retrysql.Once(ctx, retry.Policy{}, l, retrysql.Key{}, func(context.Context, *sql.Tx) (int, error) {
		total += amount // want "total keeps"
		return 0, nil
	})
	return total
}
