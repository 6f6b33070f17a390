package sqltest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/mattn/go-sqlite3"
	"modernc.org/sqlite"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// codeOf reads an error's code with its driver's own type.
func codeOf(err error) string {
	if e, ok := errors.AsType[stateError](err); ok {
		return e.SQLState()
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return fmt.Sprint(e.Number)
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return fmt.Sprint(e.Code())
	}
	if e, ok := errors.AsType[sqlite3.Error](err); ok {
		return fmt.Sprint(int(e.ExtendedCode))
	}
	return fmt.Sprintf("no code in %#v", err)
}

// retriedOnce fails unless there was one retry, of a conflict with one of the codes.
func retriedOnce(t *testing.T, retries []retry.Event, codes ...string) {
	t.Helper()
	if len(retries) != 1 || !retrysql.Conflict(retries[0].Err) || !slices.Contains(codes, codeOf(retries[0].Err)) {
		t.Errorf("retries are %v, want one conflict of %v", retries, codes)
	}
}

// endingRival returns a policy that commits rival before its first wait, and
// the retries made under it.
func endingRival(t *testing.T, rival *sql.Tx) (retry.Policy, *[]retry.Event) {
	var retries []retry.Event
	return retry.Policy{OnRetry: func(_ context.Context, e retry.Event) {
		retries = append(retries, e)
		testutil.OK(t, rival.Commit())
	}}, &retries
}

func staleSnapshot(t *testing.T, e *env) {
	if e.losesUpdates {
		t.Skip("this database does not detect a stale snapshot")
	}
	var p retry.Policy
	rec := testutil.Record(&p)
	_, err := e.try(t.Context(), p, func(ctx context.Context, s session, attempt int) error {
		var n int
		testutil.OK(t, errors.Join(s.run(ctx, e.strictSnapshots...), s.scan(ctx, balance, &n)))
		if attempt == 1 {
			e.exec(t, deposit)
		}
		return s.run(ctx, fmt.Sprintf("UPDATE accounts SET balance = %d WHERE id = 0", n+10))
	})
	testutil.OK(t, err)
	retriedOnce(t, rec.Retries, "40001", "1020", "517")
	testutil.Equal(t, "balance", e.number(t, balance), 1011)
}

func lockNotGranted(t *testing.T, e *env) {
	p, retries := endingRival(t, e.begin(t, sql.LevelDefault, deposit))
	_, err := e.try(t.Context(), p, running(append(e.shortLockWait, write, deposit)...))
	testutil.OK(t, err)
	retriedOnce(t, *retries, "55P03", "1205", "5")
	testutil.Equal(t, "balance and writes", []int{e.number(t, balance), e.number(t, countWrites)}, []int{1002, 1})
}

func rulesAndBudget(t *testing.T, e *env) {
	rival := e.begin(t, sql.LevelDefault, deposit)
	p := retry.Policy{
		Rules:  []retry.Rule{{If: retrysql.Conflict, Attempts: 3}},
		Budget: &retry.Budget{Burst: 3, PerSecond: -1},
	}
	for _, want := range []retry.Error{{Attempts: 3, Reason: retry.ErrMaxAttempts}, {Attempts: 2, Reason: retry.ErrBudgetSpent}} {
		fromFn, err := e.try(t.Context(), p, running(append(e.shortLockWait, deposit)...))
		testutil.Matches(t, err, want.Reason)
		testutil.Equal(t, "attempts", len(fromFn), want.Attempts)
	}
	testutil.OK(t, rival.Rollback())
}

func deadlock(t *testing.T, e *env) {
	var p retry.Policy
	rec := testutil.Record(&p)
	c := e.open(t, e.directDSN(), sql.LevelDefault)
	var locked, done sync.WaitGroup
	winner := make(chan struct{}, 2)
	locked.Add(2)
	for first := range 2 {
		done.Go(func() {
			add := "UPDATE accounts SET balance = balance + 1 WHERE id = %d"
			_, err := c.try(t.Context(), p, func(ctx context.Context, s session, attempt int) error {
				if attempt > 1 {
					<-winner
				}
				err := s.run(ctx, fmt.Sprintf(add, first))
				if attempt == 1 {
					locked.Done()
					locked.Wait()
				}
				return errors.Join(err, s.run(ctx, fmt.Sprintf(add, 1-first)))
			})
			testutil.Equal(t, "error", err, nil)
			winner <- struct{}{}
		})
	}
	done.Wait()
	retriedOnce(t, rec.Retries, "40P01", "1213")
	testutil.Equal(t, "balance", e.number(t, balance), 1002)
}

func writeSkew(t *testing.T, e *env) {
	const total = "SELECT SUM(balance) FROM accounts"
	var p retry.Policy
	rec := testutil.Record(&p)
	rival := e.begin(t, sql.LevelSerializable, total, "UPDATE accounts SET balance = 0 WHERE id = 1")

	fromFn, err := e.open(t, e.directDSN(), sql.LevelSerializable).try(t.Context(), p, func(ctx context.Context, s session, attempt int) error {
		err := s.run(ctx, total, deposit)
		if attempt == 1 {
			testutil.OK(t, rival.Commit())
		}
		return err
	})
	testutil.OK(t, err)
	testutil.Equal(t, "fn's errors", fromFn, []error{nil, nil})
	retriedOnce(t, rec.Retries, "40001")
	testutil.Equal(t, "balance", e.number(t, balance), 1001)
}

func busyAtBegin(t *testing.T, e *env) {
	p, retries := endingRival(t, e.begin(t, sql.LevelDefault, deposit))
	fromFn, err := e.open(t, e.directDSN()+"&_txlock=immediate", sql.LevelDefault).try(t.Context(), p, running(deposit))
	testutil.OK(t, err)
	testutil.Equal(t, "fn's errors", fromFn, []error{nil})
	retriedOnce(t, *retries, "5")
}

func busyAtCommit(t *testing.T, e *env) {
	p, retries := endingRival(t, e.begin(t, sql.LevelDefault, balance))
	fromFn, err := e.try(t.Context(), p, running(write))
	testutil.OK(t, err)
	testutil.Equal(t, "fn's errors", fromFn, []error{nil, nil})
	retriedOnce(t, *retries, "5")
	testutil.Equal(t, "writes", e.number(t, countWrites), 1)
}

func tableLocked(t *testing.T, e *env) {
	err := retrysql.Run(t.Context(), retry.Policy{}, retrysql.Tx(e.other.BeginTx, nil), func(ctx context.Context, tx *sql.Tx) error {
		rows, err := tx.QueryContext(ctx, "SELECT id FROM accounts")
		testutil.OK(t, err)
		defer rows.Close()
		rows.Next()
		return sqlSession(tx).run(ctx, "DROP TABLE accounts")
	})
	testutil.Equal(t, "code", codeOf(err), "6")
	testutil.Judges(t, "GaveUp", retry.GaveUp, err, false)
}

// retrysql knows these by their messages, since it imports no driver.
func TestTheDriversSentinelsAreKnown(t *testing.T) {
	for _, lost := range []error{pgconn.ErrConnClosed, mysql.ErrInvalidConn} {
		testutil.Judges(t, "Transient", retrysql.Transient, fmt.Errorf("query: %w", lost), true)
		testutil.Judges(t, "Conflict", retrysql.Conflict, lost, false)
	}
}

func TestMySQLErrorsAtCommit(t *testing.T) {
	for commitErr, known := range map[*mysql.MySQLError]bool{
		{Number: 1452, SQLState: [5]byte([]byte("23000"))}:                                          true,
		{Number: 1180, SQLState: [5]byte([]byte("HY000"))}:                                          false, // ER_ERROR_DURING_COMMIT
		{Number: 1180, Message: "Got error 149 - 'Lock deadlock; Retry transaction' during COMMIT"}: true,
		{Number: 1180, Message: "Got error 149 during COMMIT"}:                                      true,
		{Number: 1180, Message: "Got error 1492 during COMMIT"}:                                     false,
		{Number: 1180, Message: "Got error 5 during COMMIT"}:                                        false,
		{Number: 3101}: true,
		{Number: 9007}: true,
		{Number: 3100}: false, // ER_RUN_HOOK_ERROR
		{Number: 9002}: false, // TiKV timed out
	} {
		tx := func(_ context.Context, body func(int) error) error { return errors.Join(body(0), commitErr) }
		err := retrysql.Run(t.Context(), retry.Policy{Attempts: 1}, tx, func(context.Context, int) error { return nil })
		testutil.Matches(t, err, commitErr)
		testutil.Equal(t, fmt.Sprint(commitErr, " has an unknown outcome"), errors.Is(err, retry.ErrOutcomeUnknown), !known)
	}
}

func TestMySQLNumbers(t *testing.T) {
	for want, numbers := range map[[2]bool][]uint16{
		{true, true}:   {1213, 1205, 1020, 3572, 3101, 9007, 8002, 8005, 8022, 8028},
		{false, true}:  {1040, 1053, 1135, 1158, 1159, 1160, 1161, 1203, 1637, 1927, 2006, 2013, 4031, 8027, 9001, 9002, 9003, 9005},
		{false, false}: {1021, 1062, 1114, 1180, 1226, 1290, 3024, 8004, 9006},
	} {
		for _, number := range numbers {
			err := &mysql.MySQLError{Number: number}
			testutil.Equal(t, fmt.Sprint(number, ": Conflict and Transient"), [2]bool{retrysql.Conflict(err), retrysql.Transient(err)}, want)
		}
	}
	for _, number := range []uint16{1044, 1045, 1049, 1130, 1698} {
		testutil.Judges(t, "Transient", retrysql.Transient, errors.Join(syscall.ECONNREFUSED, &mysql.MySQLError{Number: number}), false)
	}
}
