package sqltest

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

type statement = func(context.Context) error

var eager = retry.Policy{If: retry.All(), Backoff: retry.Constant(0)}

func asValue(fn statement) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) { return 0, fn(ctx) }
}

// loops runs a statement in each shape of call, as a repository's method might.
var loops = map[string]func(context.Context, statement) error{
	"Run": func(ctx context.Context, fn statement) error { return retry.Run(ctx, retry.Policy{}, fn) },
	"Do": func(ctx context.Context, fn statement) error {
		_, err := retry.Do(ctx, eager, func(ctx context.Context, _ int) (int, bool, error) { return 0, true, fn(ctx) })
		return err
	},
	"Until": func(ctx context.Context, fn statement) error {
		_, err := retry.Until(ctx, eager, func(int) bool { return true }, asValue(fn))
		return err
	},
	"Hedged": func(ctx context.Context, fn statement) error {
		_, err := retry.Hedged(ctx, eager, nil, func(ctx context.Context, _ int) (int, error) { return 0, fn(ctx) })
		return err
	},
	"Stream": func(ctx context.Context, fn statement) (err error) {
		for _, err = range retry.Stream(ctx, eager, 0, func(ctx context.Context, _ int, _ *retry.Feed[int, int]) error { return fn(ctx) }) {
			continue
		}
		return err
	},
	"NewReader": func(ctx context.Context, fn statement) error {
		r, err := retry.NewReader(ctx, eager, func(ctx context.Context, _ int64) (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader("")), fn(ctx)
		})
		if err != nil {
			return err
		}
		return r.Close()
	},
	"Batch": func(ctx context.Context, fn statement) error {
		return inBatches(ctx, func(context.Context) error { return nil }, fn)
	},
}

// inBatches runs each statement as a call of its own.
func inBatches(ctx context.Context, statements ...statement) error {
	p := eager
	p.Idempotent = true // since a rollback undoes its items
	_, err := retry.InBatches(ctx, p, statements, 1, func(ctx context.Context, pending []statement) ([]retry.Result[int], error) {
		return []retry.Result[int]{{Err: pending[0](ctx)}}, nil
	})
	return err
}

func adding(s session, account, amount int) statement {
	return func(ctx context.Context) error {
		return s.run(ctx, fmt.Sprintf("UPDATE accounts SET balance = balance + %d WHERE id = %d", amount, account))
	}
}

// nestedTransfer puts its two updates into loops that r chooses, up to three deep.
func nestedTransfer(ctx context.Context, s session, r *rand.Rand, id int) error {
	shapes := slices.Sorted(maps.Keys(loops))
	nest := func(fn statement) statement {
		for range 1 + r.IntN(3) {
			loop := loops[shapes[r.IntN(len(shapes))]]
			inner := fn
			fn = func(ctx context.Context) error { return loop(ctx, inner) }
		}
		return fn
	}
	from, to, amount := move(id)
	withdraw := nest(adding(s, from, -amount))
	pay := nest(adding(s, to, amount))
	// The read gives SQLite a snapshot that can go stale.
	if err := s.scan(ctx, "SELECT COUNT(*) FROM ledger WHERE id < 0", new(int)); err != nil {
		return err
	}
	record := func(ctx context.Context) error { return s.run(ctx, fmt.Sprintf("INSERT INTO ledger VALUES (%d)", id)) }
	if r.IntN(2) == 0 {
		return inBatches(ctx, withdraw, pay, record)
	}
	for _, fn := range []statement{withdraw, pay, record} {
		if err := fn(ctx); err != nil {
			return err
		}
	}
	return nil
}

func nestedTransfers(t *testing.T, e *env) {
	const callers = 4
	l := &load{results: make([]error, testutil.Size(80, 400))}
	var conflicts atomic.Int64
	p := retry.Policy{Attempts: 100, OnRetry: func(_ context.Context, e retry.Event) {
		if retrysql.Conflict(e.Err) {
			conflicts.Add(1)
		}
	}}
	for caller := range callers {
		l.done.Go(func() {
			for id := caller; id < len(l.results); id += callers {
				l.results[id] = retrysql.Run(t.Context(), p, e.tx, func(ctx context.Context, s session) error {
					l.attempts.Add(1)
					return nestedTransfer(ctx, s, rand.New(rand.NewPCG(uint64(id), 1)), id)
				})
			}
		})
	}
	succeeded, _ := e.audit(t, l)
	testutil.Equal(t, "transfers that succeeded", succeeded, len(l.results))
	if conflicts.Load() == 0 {
		t.Error("no transaction met a conflict")
	}
}

func deadlockInAnInnerLoop(t *testing.T, e *env) {
	for shape, loop := range loops {
		c := e.open(t, e.directDSN(), sql.LevelDefault)
		var locked, done sync.WaitGroup
		var transactions atomic.Int64
		won := make(chan struct{}, 2)
		locked.Add(2)
		for from := range 2 {
			done.Go(func() {
				_, err := c.try(t.Context(), retry.Policy{}, func(ctx context.Context, s session, attempt int) error {
					transactions.Add(1)
					if attempt > 1 {
						<-won
					}
					err := adding(s, from, -10)(ctx)
					if attempt == 1 {
						locked.Done()
						locked.Wait()
					}
					return cmp.Or(err, loop(ctx, adding(s, 1-from, 10)))
				})
				testutil.Equal(t, shape+": error", err, nil)
				won <- struct{}{}
			})
		}
		done.Wait()
		testutil.Equal(t, shape+": transactions", transactions.Load(), 3)
		testutil.Equal(t, shape+": sum", e.number(t, "SELECT SUM(balance) FROM accounts"), accounts*openingBalance)
	}
}

func serializationFailureInAnInnerLoop(t *testing.T, e *env) {
	fromFn, err := e.try(t.Context(), retry.Policy{}, func(ctx context.Context, s session, attempt int) error {
		testutil.OK(t, s.scan(ctx, balance, new(int)))
		if attempt == 1 {
			e.exec(t, deposit)
		}
		return retry.Run(ctx, retry.Policy{Backoff: retry.Constant(time.Millisecond)}, adding(s, 0, 1))
	})
	testutil.OK(t, err)
	testutil.Equal(t, "the first transaction's code", codeOf(fromFn[0]), "40001")
	testutil.Equal(t, "balance", e.number(t, balance), openingBalance+2)
}

func nestedTransactionRetriesItself(t *testing.T, e *env) {
	var inner []error
	outer, err := e.try(t.Context(), retry.Policy{}, func(ctx context.Context, _ session, _ int) (err error) {
		inner, err = e.try(ctx, retry.Policy{}, func(ctx context.Context, s session, attempt int) error {
			testutil.OK(t, s.scan(ctx, balance, new(int)))
			if attempt == 1 {
				e.exec(t, deposit)
			}
			return s.run(ctx, deposit)
		})
		return err
	})
	testutil.OK(t, err)
	testutil.Equal(t, "outer and inner transactions", []int{len(outer), len(inner)}, []int{1, 2})
}

func onceInsideOnce(t *testing.T, e *env) {
	outer := e.created(t)
	for name, inner := range map[string]*retrysql.Ledger[session]{"one ledger": outer, "two on one table": e.ledgerOn(e.tx, time.Minute)} {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		var afterwards context.Context
		_, err := retrysql.Once(ctx, retry.Policy{}, outer, keyOf(name), func(ctx context.Context, _ session) (int, error) {
			afterwards = context.WithoutCancel(ctx)
			return retrysql.Once(ctx, retry.Policy{}, inner, keyOf(name), writing(1))
		})
		cancel()
		testutil.Says(t, err, "a Once further out holds this key")
		testutil.Misses(t, err, context.DeadlineExceeded)

		_, err = retrysql.Once(afterwards, retry.Policy{}, inner, keyOf(name), writing(1))
		testutil.OK(t, err)
	}
	_, err := retrysql.Once(t.Context(), retry.Policy{}, outer, keyOf("a"), func(ctx context.Context, _ session) (int, error) {
		return retrysql.Once(ctx, retry.Policy{}, outer, keyOf("b"), writing(1))
	})
	testutil.OK(t, err)
}

func helpersCommitIsNotRepeated(t *testing.T, e *env) {
	fromFn, err := e.try(t.Context(), retry.Policy{}, func(ctx context.Context, s session, _ int) error {
		testutil.OK(t, s.scan(ctx, balance, new(int)))
		_, err := e.try(ctx, retry.Policy{}, running(deposit))
		return cmp.Or(err, s.run(ctx, deposit))
	})
	testutil.Equal(t, "transactions and balance", []int{len(fromFn), e.number(t, balance)}, []int{1, openingBalance + 1})
	testutil.Equal(t, "code", codeOf(err), "40001")
	testutil.Says(t, err, "another transaction has committed")
}

func violationInAnInnerLoop(t *testing.T, e *env) {
	for shape, loop := range loops {
		sends := 0
		_, err := e.try(t.Context(), retry.Policy{}, func(ctx context.Context, s session, _ int) error {
			return loop(ctx, func(ctx context.Context) error { sends++; return s.run(ctx, "INSERT INTO accounts VALUES (0, 0)") })
		})
		testutil.Equal(t, shape+": sends", sends, 2)
		testutil.Equal(t, shape+": code", codeOf(err), "23505")
	}
}
