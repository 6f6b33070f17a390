package sqltest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// move returns transfer number id's accounts and amount.
func move(id int) (from, to, amount int) {
	r := rand.New(rand.NewPCG(uint64(id), 0))
	from = r.IntN(accounts)
	return from, (from + 1 + r.IntN(accounts-1)) % accounts, 1 + r.IntN(10)
}

// transfer reads both balances and writes them back, which only isolation makes safe.
func transfer(ctx context.Context, s session, id int) error {
	from, to, amount := move(id)
	var balances [accounts]int
	for _, account := range []int{from, to} {
		if err := s.scan(ctx, fmt.Sprint("SELECT balance FROM accounts WHERE id = ", account), &balances[account]); err != nil {
			return err
		}
	}
	balances[from] -= amount
	balances[to] += amount
	set := func(account int) string {
		return fmt.Sprintf("UPDATE accounts SET balance = %d WHERE id = %d", balances[account], account)
	}
	return s.run(ctx, set(min(from, to)), set(max(from, to)), fmt.Sprintf("INSERT INTO ledger VALUES (%d)", id))
}

// load is a number of transfers, made by 16 goroutines.
type load struct {
	results            []error // by transfer
	attempts, finished atomic.Int64
	done               sync.WaitGroup
}

func (e *env) startLoad(t *testing.T, p retry.Policy, transfers int) *load {
	c := e.open(t, e.directDSN(), sql.LevelSerializable)
	l := &load{results: make([]error, transfers)}
	p.OnDone = func(_ context.Context, e retry.Event) { l.attempts.Add(int64(e.Attempt)); l.finished.Add(1) }
	for worker := range workers {
		l.done.Go(func() {
			for id := worker; id < transfers; id += workers {
				l.results[id] = retrysql.Run(t.Context(), p, c.tx, func(ctx context.Context, s session) error { return transfer(ctx, s, id) })
			}
		})
	}
	return l
}

// audit waits for l, and fails unless the database holds exactly the transfers
// that were reported, and at most once those of unknown outcome.
func (e *env) audit(t *testing.T, l *load) (succeeded, unknown int) {
	l.done.Wait()
	applied := e.ledger(t, len(l.results))
	want := [accounts]int{openingBalance, openingBalance, openingBalance, openingBalance}
	for id, err := range l.results {
		reported := 0
		switch {
		case err == nil:
			succeeded++
			reported = 1
		case errors.Is(err, retry.ErrOutcomeUnknown):
			unknown++
			reported = min(applied[id], 1)
		case !retry.GaveUp(err):
			t.Errorf("transfer %d was not retried: %v (%[2]T)", id, err)
		}
		if applied[id] != reported {
			t.Errorf("transfer %d was applied %d times, and returned %v", id, applied[id], err)
		}
		from, to, amount := move(id)
		want[from] -= reported * amount
		want[to] += reported * amount
	}
	for account := range want {
		testutil.Equal(t, "balance", e.number(t, fmt.Sprint("SELECT balance FROM accounts WHERE id = ", account)), want[account])
	}
	testutil.Equal(t, "total", e.number(t, "SELECT SUM(balance) FROM accounts"), accounts*openingBalance)
	t.Logf("%d of %d succeeded, %d unknown, %.2f attempts a transfer",
		succeeded, len(l.results), unknown, float64(l.attempts.Load())/float64(len(l.results)))
	return succeeded, unknown
}

// ledger returns how many times each transfer was applied.
func (e *env) ledger(t *testing.T, transfers int) []int {
	rows, err := e.other.Query("SELECT id FROM ledger")
	testutil.OK(t, err)
	defer rows.Close()
	applied := make([]int, transfers)
	for rows.Next() {
		var id int
		testutil.OK(t, rows.Scan(&id))
		applied[id]++
	}
	testutil.OK(t, rows.Err())
	return applied
}

func transfersWithBackoff(t *testing.T, e *env) {
	testutil.Long(t)
	if succeeded, unknown := e.audit(t, e.startLoad(t, retry.Policy{}, 2000)); succeeded < 1980 || unknown > 0 {
		t.Error("want at least 99% to succeed, and no unknown outcome")
	}
}

func transfersWithoutBackoff(t *testing.T, e *env) {
	testutil.Long(t)
	_, unknown := e.audit(t, e.startLoad(t, retry.Policy{Backoff: retry.Constant(0)}, 2000))
	testutil.Equal(t, "unknown outcomes", unknown, 0)
}

func restartUnderLoad(t *testing.T, e *env) {
	const transfers = 600
	var lost atomic.Int64
	l := e.startLoad(t, retry.Policy{MaxElapsed: time.Minute, OnRetry: func(_ context.Context, e retry.Event) {
		if !retrysql.Conflict(e.Err) {
			lost.Add(1)
		}
	}}, transfers)
	for l.finished.Load() < 50 {
		time.Sleep(time.Millisecond)
	}
	e.server.Stop(t)
	e.server.Start(t)
	e.other = openDB(t, e.driver, e.directDSN())

	if succeeded, unknown := e.audit(t, l); succeeded+unknown != transfers || unknown > workers || lost.Load() == 0 {
		t.Errorf("%d retries were of lost connections; want some, no give-up, and at most one unknown outcome a worker", lost.Load())
	}
}
