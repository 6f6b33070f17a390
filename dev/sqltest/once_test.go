package sqltest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
	"github.com/retrykit/retrykit/retry/retrytest"
)

var (
	// These run with every client.
	onceEverywhere = []scenario{
		{"Once: 8 callers for each key, at each isolation level", eightCallers},
		{"Once: a COMMIT that is lost, and a body that runs twice", onceUnderRetrytest},
		{"Once: Purge deletes only what has expired", purgeExpired},
	}
	onceOnServers = append(slices.Clip(onceEverywhere), scenario{"Once: a COMMIT that is cut or late", onceThroughALostCommit})
)

func keyOf(id string) retrysql.Key { return retrysql.Key{Owner: "ada", Operation: "pay", ID: id} }

func (db database) ledgerOn(tx retrysql.Transactor[session], keep time.Duration) *retrysql.Ledger[session] {
	return retrysql.NewLedger(db.dialect, keep, tx, func(s session, ctx context.Context, query string, args ...any) pgx.Row {
		return s.queryRow(ctx, query, args...)
	})
}

// created returns a ledger on e's client, with its table.
func (e *env) created(t *testing.T) *retrysql.Ledger[session] {
	l := e.ledgerOn(e.tx, time.Hour)
	testutil.OK(t, l.Create(t.Context()))
	return l
}

// writing returns an fn that writes once, and returns v.
func writing[T any](v T) func(context.Context, session) (T, error) {
	return func(ctx context.Context, s session) (T, error) { return v, s.run(ctx, write) }
}

func (db database) levels() []sql.IsolationLevel {
	if db.dialect == retrysql.SQLite {
		return []sql.IsolationLevel{sql.LevelDefault} // it has only one
	}
	return []sql.IsolationLevel{sql.LevelReadUncommitted, sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable}
}

// awaitClock waits until the database's clock has gone on by some milliseconds.
func (e *env) awaitClock(t *testing.T, milliseconds int) {
	now := "SELECT " + map[retrysql.Dialect]string{
		retrysql.Postgres: "(extract(epoch FROM clock_timestamp()) * 1000)::bigint",
		retrysql.MySQL:    "CAST(UNIX_TIMESTAMP(NOW(6)) * 1000 AS SIGNED)",
		retrysql.SQLite:   "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
	}[e.dialect]
	start := e.number(t, now)
	testutil.Eventually(t, "the database's clock has gone on", func() bool { return e.number(t, now) > start+milliseconds })
}

var errAfterTheClaim = errors.New("fn fails after its claim")

func eightCallers(t *testing.T, e *env) {
	e.created(t)
	keys := testutil.Size(2, 9)
	for _, level := range e.levels() {
		e.exec(t, "DELETE FROM ledger")
		c := e.open(t, e.directDSN(), level)
		for k := range keys {
			var runs atomic.Int64
			var answers sync.Map
			var begun, callers sync.WaitGroup
			begun.Add(8)
			for caller := range 8 {
				l := e.announcingClaims(c.tx, sync.OnceFunc(begun.Done))
				callers.Go(func() {
					got, err := retrysql.Once(t.Context(), retry.Policy{}, l, keyOf(fmt.Sprint(level, k)), func(ctx context.Context, s session) (int, error) {
						if err := s.run(ctx, write); err != nil {
							return 0, err
						}
						begun.Wait() // so that the others come to wait
						if runs.Add(1) <= int64(1+k%3) {
							return 0, errAfterTheClaim
						}
						return caller, nil
					})
					if err == nil {
						answers.Store(got, true)
					} else if !errors.Is(err, errAfterTheClaim) {
						t.Errorf("%v: %v", level, err)
					}
				})
			}
			callers.Wait()
			distinct := 0
			answers.Range(func(_, _ any) bool { distinct++; return true })
			testutil.Equal(t, level.String()+": answers", distinct, 1)
		}
		testutil.Equal(t, level.String()+": writes", e.number(t, countWrites), keys)
	}
}

func onceUnderRetrytest(t *testing.T, e *env) {
	e.created(t)
	for name, tx := range map[string]retrysql.Transactor[session]{"lost": retrytest.LoseCommit(e.tx), "twice": retrytest.Twice(e.tx)} {
		e.exec(t, "DELETE FROM ledger")
		for _, offered := range []string{"first", "second"} {
			got, err := retrysql.Once(t.Context(), retry.Policy{If: retry.Any()}, e.ledgerOn(tx, time.Hour), keyOf(name), writing(offered))
			testutil.OK(t, err)
			testutil.Equal(t, name, got, "first")
		}
		testutil.Equal(t, "writes", e.number(t, countWrites), 1)
	}
	e.nothingHeld(t)
}

func onceThroughALostCommit(t *testing.T, e *env) {
	e.created(t)
	for i, f := range []fault{dropped, replyCut, replyReset, requestLate} {
		for j, level := range e.levels() {
			if i != j && !testutil.IsLong() {
				continue
			}
			e.exec(t, "DELETE FROM ledger")
			proxy := newProxy(t, e.server.Addr, commitMessage, f)
			l, runs := e.ledgerOn(e.open(t, e.dsn(proxy.addr), level).tx, time.Hour), 0

			got, err := retrysql.Once(t.Context(), retry.Policy{}, l, keyOf(fmt.Sprint(f, level)), func(ctx context.Context, s session) (int, error) {
				runs++
				return runs, s.run(ctx, write)
			})

			testutil.OK(t, err)
			wantRuns := map[bool]int{true: 2, false: 1}[f == dropped]
			testutil.Equal(t, fmt.Sprint(f, " at ", level, ": result, runs, writes"), []int{got, runs, e.number(t, countWrites)}, []int{wantRuns, wantRuns, 1})
			if !proxy.fired.Load() {
				t.Error("the fault never came")
			}
		}
	}
}

func purgeExpired(t *testing.T, e *env) {
	long, brief := e.created(t), e.ledgerOn(e.tx, time.Nanosecond)
	results := func(offered int) (got []int) {
		for id, l := range []*retrysql.Ledger[session]{long, brief, brief} {
			n, err := retrysql.Once(t.Context(), retry.Policy{}, l, keyOf(fmt.Sprint(id)), writing(offered))
			testutil.OK(t, err)
			got = append(got, n)
		}
		e.awaitClock(t, 2) // past the brief keys' expiry
		return got
	}
	results(1)
	testutil.Equal(t, "results before Purge", results(2), []int{1, 1, 1})
	for _, want := range []int{2, 0} {
		deleted, err := long.Purge(t.Context())
		testutil.OK(t, err)
		testutil.Equal(t, "deleted", deleted, want)
	}
	testutil.Equal(t, "results after Purge", results(3), []int{1, 3, 3})
}

func ddlInsideFn(t *testing.T, e *env)    { committingInsideFn(t, e, "CREATE TABLE child (id INT)") }
func commitInsideFn(t *testing.T, e *env) { committingInsideFn(t, e, "COMMIT") }

func committingInsideFn(t *testing.T, e *env, statement string) {
	l := e.created(t)
	_, err := retrysql.Once(t.Context(), retry.Policy{}, l, keyOf("1"), func(ctx context.Context, s session) (int, error) {
		testutil.OK(t, s.run(ctx, write, statement))
		return 0, errAfterTheClaim
	})
	testutil.Equal(t, "error", err, errAfterTheClaim)

	_, err = retrysql.Once(t.Context(), retry.Policy{}, l, keyOf("1"), writing(1))
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	testutil.Says(t, err, "without a result")
	testutil.Equal(t, "writes", e.number(t, countWrites), 1)
}

func rollbackInsideFn(t *testing.T, e *env) {
	_, err := retrysql.Once(t.Context(), retry.Policy{}, e.created(t), keyOf("1"), func(ctx context.Context, s session) (int, error) {
		return 1, s.run(ctx, "ROLLBACK") // as MySQL does by itself after a deadlock
	})
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
}

// spying returns a ledger that calls before ahead of each of its statements.
func (e *env) spying(before func(query string)) *retrysql.Ledger[session] {
	return e.spyingOn(e.tx, before)
}

func (e *env) announcingClaims(tx retrysql.Transactor[session], announce func()) *retrysql.Ledger[session] {
	return e.spyingOn(tx, func(string) { announce() })
}

func (e *env) spyingOn(tx retrysql.Transactor[session], before func(query string)) *retrysql.Ledger[session] {
	return e.ledgerOn(asSession(tx, func(s session) session {
		queryRow := s.queryRow
		s.queryRow = func(ctx context.Context, query string, args ...any) pgx.Row {
			before(query)
			return queryRow(ctx, query, args...)
		}
		return s
	}), time.Hour)
}

func purgedBeforeTheRead(t *testing.T, e *env) {
	testutil.Equal(t, "result", storing(t, e.created(t), 1), 1)
	e.client = e.open(t, e.directDSN(), sql.LevelReadCommitted)
	l := e.spying(func(query string) {
		if strings.HasPrefix(query, "SELECT") {
			e.exec(t, "DELETE FROM retrykit_keys")
		}
	})
	testutil.Equal(t, "result", storing(t, l, 2), 2)
}

func statementCounts(t *testing.T, e *env) {
	e.created(t)
	for _, what := range []string{"a new key", "a replay"} {
		statements := 0
		storing(t, e.spying(func(string) { statements++ }), 1)
		testutil.Equal(t, what, statements, 2)
	}
}

func otherKeysDoNotConflict(t *testing.T, e *env) {
	e.created(t)
	e.exec(t, "ANALYZE retrykit_keys") // so that any read of it would scan it all
	l := e.ledgerOn(e.open(t, e.directDSN(), sql.LevelSerializable).tx, time.Hour)
	var claimed, callers sync.WaitGroup
	claimed.Add(8)
	for caller := range 8 {
		callers.Go(func() {
			_, err := retrysql.Once(t.Context(), retry.Policy{Attempts: 1}, l, keyOf(fmt.Sprint(caller)), func(context.Context, session) (int, error) {
				claimed.Done()
				claimed.Wait()
				return 0, nil
			})
			testutil.Equal(t, "error", err, nil)
		})
	}
	callers.Wait()
}
