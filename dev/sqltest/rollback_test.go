package sqltest

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

var errAgain = errors.New("again")

// nothingHeld fails unless the client's connections are idle, and the row that
// deposit locks is free.
func (e *env) nothingHeld(t *testing.T) {
	t.Helper()
	testutil.Equal(t, "connections in use", e.inUse(), 0)
	testutil.OK(t, e.begin(t, sql.LevelDefault, append(e.shortLockWait, deposit)...).Rollback())
}

func freshTransactions(t *testing.T, e *env) {
	p := retry.Policy{If: retry.Is(errAgain), OnRetry: func(context.Context, retry.Event) { e.nothingHeld(t) }}
	var byAttempt []int
	got, err := retrysql.DoValue(t.Context(), p, e.tx, func(ctx context.Context, s session) (n int, err error) {
		testutil.OK(t, errors.Join(s.run(ctx, deposit), s.scan(ctx, balance, &n)))
		if byAttempt = append(byAttempt, n); len(byAttempt) < 3 {
			return n, errAgain
		}
		return n, nil
	})
	testutil.OK(t, err)
	testutil.Equal(t, "balance in each attempt", byAttempt, []int{1001, 1001, 1001})
	testutil.Equal(t, "balance returned and stored", []int{got, e.number(t, balance)}, []int{1001, 1001})
	e.nothingHeld(t)
}

func panicRollsBack(t *testing.T, e *env) {
	defer func() {
		testutil.Equal[any](t, "panic", recover(), "boom")
		e.nothingHeld(t)
		testutil.Equal(t, "balance", e.number(t, balance), openingBalance)
	}()
	_, _ = e.try(t.Context(), retry.Policy{}, func(ctx context.Context, s session, _ int) error {
		testutil.OK(t, s.run(ctx, deposit))
		panic("boom")
	})
}

func endedContextRollsBack(t *testing.T, e *env) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := e.try(ctx, retry.Policy{}, func(ctx context.Context, s session, _ int) error {
		defer cancel()
		return s.run(ctx, write)
	})
	testutil.Matches(t, err, context.Canceled)
	testutil.Misses(t, err, retry.ErrOutcomeUnknown)
	testutil.Equal(t, "writes", e.number(t, countWrites), 0)
}

func uniqueViolation(t *testing.T, e *env) {
	fromFn, err := e.try(t.Context(), retry.Policy{}, running(write, "INSERT INTO accounts VALUES (0, 0)"))
	testutil.Misses(t, err)
	testutil.Equal(t, "fn's errors", fromFn, []error{err})
	testutil.Equal(t, "writes", e.number(t, countWrites), 0)
}

func constraintAtCommit(t *testing.T, e *env) {
	e.exec(t, "CREATE TABLE child (account INT REFERENCES accounts (id) DEFERRABLE INITIALLY DEFERRED)")
	fromFn, err := e.try(t.Context(), retry.Policy{}, running(write, "INSERT INTO child VALUES (99)"))
	testutil.Equal(t, "fn's errors", fromFn, []error{nil})
	testutil.Misses(t, err, retry.ErrOutcomeUnknown)
	e.nothingHeld(t)
	testutil.Equal(t, "writes", e.number(t, countWrites), 0)
}

func swallowedError(t *testing.T, e *env) {
	fromFn, err := e.try(t.Context(), retry.Policy{}, func(ctx context.Context, s session, _ int) error {
		testutil.Misses(t, s.run(ctx, write, "INSERT INTO accounts VALUES (0, 0)"))
		return nil
	})
	testutil.Equal(t, "attempts", len(fromFn), 1)
	if e.keepsPartialWork {
		testutil.OK(t, err)
		testutil.Equal(t, "writes", e.number(t, countWrites), 1)
		return
	}
	testutil.Misses(t, err, retry.ErrOutcomeUnknown)
	testutil.Equal(t, "writes", e.number(t, countWrites), 0)
}

func strangeErrorAtCommit(t *testing.T, e *env) {
	e.exec(t, `CREATE OR REPLACE FUNCTION doubt() RETURNS trigger LANGUAGE plpgsql AS
			$$ BEGIN RAISE 'who knows' USING ERRCODE = 'statement_completion_unknown'; END $$`,
		"CREATE CONSTRAINT TRIGGER doubt AFTER INSERT ON ledger INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION doubt()")
	fromFn, err := e.try(t.Context(), retry.Policy{If: retry.All()}, running(write))
	testutil.Equal(t, "fn's errors", fromFn, []error{nil})
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	testutil.Equal(t, "SQLSTATE", testutil.Holds[stateError](t, err).SQLState(), "40003")
}

type stateError interface {
	error
	SQLState() string
}

func ownEOF(t *testing.T, e *env) {
	fromFn, err := e.try(t.Context(), retry.Policy{}, func(ctx context.Context, s session, _ int) error {
		return cmp.Or(s.run(ctx, write), json.NewDecoder(strings.NewReader("")).Decode(new(int)))
	})
	testutil.Equal(t, "fn's errors, and the call's", append(fromFn, err), []error{io.EOF, io.EOF})
}
