package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

var aKey = retrysql.Key{Owner: "ada", Operation: "pay", ID: "1"}

func ledgerOn(tx retrysql.Transactor[memoryTx]) *retrysql.Ledger[memoryTx] {
	return retrysql.NewLedger(retrysql.SQLite, time.Hour, tx, memoryTx.QueryRowContext)
}

func inMemoryTx(s *testutil.Script) func(context.Context, memoryTx) (int, error) {
	return func(ctx context.Context, _ memoryTx) (int, error) { return s.Value(ctx) }
}

func TestABlankKeyBeginsNoTransaction(t *testing.T) {
	l := ledgerOn(func(context.Context, func(memoryTx) error) error { panic("begun") })
	for says, key := range map[string]retrysql.Key{
		"key is blank":       {Owner: "ada", Operation: "pay", ID: " \t"},
		"Owner is blank":     {Owner: " ", Operation: "pay"},
		"Operation is blank": {Owner: "ada", ID: "1"},
	} {
		_, err := retrysql.Once(t.Context(), retry.Policy{}, l, key, inMemoryTx(nil))
		if !strings.Contains(fmt.Sprint(err), says) || errors.Is(err, retrysql.ErrNoKey) != (says == "key is blank") {
			t.Errorf("got %v, want %s", err, says)
		}
	}
}

func TestNewLedgerPanicsOnABadArgument(t *testing.T) {
	for says, newLedger := range map[string]func(){
		"nil function":      func() { ledgerOn(nil) },
		": nil function":    func() { retrysql.NewLedger[memoryTx, scanFunc](retrysql.SQLite, time.Hour, inMemory(), nil) },
		"unknown dialect 0": func() { retrysql.NewLedger(0, time.Hour, inMemory(), memoryTx.QueryRowContext) },
		"keep is 0s":        func() { retrysql.NewLedger(retrysql.MySQL, 0, inMemory(), memoryTx.QueryRowContext) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, says) {
					t.Errorf("panic %s, want %s", got, says)
				}
			}()
			newLedger()
		}()
	}
}

func TestAKeepIsRoundedUpToAMillisecond(t *testing.T) {
	for keep, want := range map[time.Duration]int64{1: 1, time.Millisecond: 1, time.Millisecond + 1: 2} {
		l := retrysql.NewLedger(retrysql.SQLite, keep, inMemory(), func(_ memoryTx, _ context.Context, _ string, args ...any) scanFunc {
			testutil.Equal[any](t, "milliseconds", args[3], want)
			return func(...any) error { return errOther }
		})
		_, err := retrysql.Once(t.Context(), retry.Policy{}, l, aKey, inMemoryTx(nil))
		testutil.Equal(t, "error", err, errOther)
	}
}

func TestASchemaIsTheCallersOwn(t *testing.T) {
	retrysql.MySQL.Schema()[0] = "changed"
	testutil.Equal(t, "beginning", retrysql.MySQL.Schema()[0][:6], "CREATE")
	testutil.Equal(t, "of an unknown dialect", retrysql.Dialect(9).Schema(), nil)
}

// forgetful returns a Transactor that keeps nothing, and whose commits follow a script.
func forgetful(commit *testutil.Script) retrysql.Transactor[memoryTx] {
	return func(ctx context.Context, body func(memoryTx) error) error {
		if err := inMemory()(ctx, body); err != nil {
			return err
		}
		return commit.Run(ctx)
	}
}

func TestOnlyACommitsUnknownOutcomeIsRetriedAndItsDoubtIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := retrysql.Run(t.Context(), retry.Policy{}, committing(testutil.Fails(driver.ErrBadConn)), func(context.Context, int) error { return nil })
		fn := testutil.Always(inner)
		_, err := retrysql.Once(t.Context(), retry.Policy{}, ledgerOn(forgetful(testutil.Fails())), aKey, inMemoryTx(fn))
		testutil.Equal(t, "fn's own", err, inner)
		testutil.Equal(t, "calls", fn.Calls(), 1)

		_, err = retrysql.Once(t.Context(), retry.Policy{}, ledgerOn(forgetful(testutil.Fails(driver.ErrBadConn))), aKey, inMemoryTx(testutil.Fails(nil, errOther)))
		testutil.Matches(t, err, errOther, retry.ErrOutcomeUnknown)
	})
}

func TestARowThatNeverShowsIsAnErrorAndNoEndlessLoop(t *testing.T) {
	l := retrysql.NewLedger(retrysql.SQLite, time.Hour, inMemory(), func(memoryTx, context.Context, string, ...any) scanFunc {
		return func(...any) error { return sql.ErrNoRows }
	})
	_, err := retrysql.Once(t.Context(), retry.Policy{}, l, aKey, inMemoryTx(nil))
	testutil.Says(t, err, "cannot be read")
}

func TestCreateAndPurgeRetryALostCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := ledgerOn(forgetful(testutil.Always(driver.ErrBadConn, nil)))
		testutil.OK(t, l.Create(t.Context()))
		_, err := l.Purge(t.Context())
		testutil.OK(t, err)
	})
}

func TestAFreeKeySettlesOnlyTheCommitThatWasRefused(t *testing.T) {
	const refused stateError = "P0001"
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{If: retry.Is(refused)}
		l := ledgerOn(forgetful(testutil.Fails(refused, driver.ErrBadConn)))
		_, err := retrysql.Once(t.Context(), p, l, aKey, inMemoryTx(testutil.Fails(nil, nil, errOther)))
		testutil.Matches(t, err, errOther, retry.ErrOutcomeUnknown)
	})
}

func TestAKeyThatWasCommittedWithoutAResultSaysSo(t *testing.T) {
	l := ledgerOn(inMemory()) // which rolls nothing back
	fn := testutil.Fails(errOther)
	_, _ = retrysql.Once(t.Context(), retry.Policy{}, l, aKey, inMemoryTx(fn))
	_, err := retrysql.Once(t.Context(), retry.Policy{}, l, aKey, inMemoryTx(fn))
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	testutil.Says(t, err, "without a result")
	testutil.Equal(t, "calls", fn.Calls(), 1)
}

func TestOnlyACommitThatWaitsForStandbysIsInDoubtAfterACancel(t *testing.T) {
	for name, tc := range map[string]struct {
		hasStandbys bool
		fnErr       error
		want        error
		inDoubt     bool
	}{
		"a commit with standbys":   {hasStandbys: true, want: context.Canceled, inDoubt: true},
		"a rollback with standbys": {hasStandbys: true, fnErr: errOther, want: errOther},
		"a commit without":         {},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			tx := func(_ context.Context, body func(memoryTx) error) error {
				defer cancel()
				return body(memoryTx{})
			}
			answers := []bool{tc.hasStandbys, true} // of the claim, and of the store
			l := retrysql.NewLedger(retrysql.Postgres, time.Hour, tx, func(memoryTx, context.Context, string, ...any) scanFunc {
				return func(dest ...any) error {
					*dest[0].(*bool) = answers[0]
					answers = answers[1:]
					return nil
				}
			})
			_, err := retrysql.Once(ctx, retry.Policy{}, l, aKey, inMemoryTx(testutil.Fails(tc.fnErr)))
			if !errors.Is(err, tc.want) || errors.Is(err, retry.ErrOutcomeUnknown) != tc.inDoubt {
				t.Errorf("got %v, want %v, with an unknown outcome: %t", err, tc.want, tc.inDoubt)
			}
		})
	}
}

func TestTheErrorOfEachOfTheLedgersStatementsIsKept(t *testing.T) {
	for _, verb := range []string{"INSERT", "SELECT", "UPDATE"} {
		l := retrysql.NewLedger(retrysql.SQLite, time.Hour, inMemory(), func(tx memoryTx, ctx context.Context, query string, args ...any) scanFunc {
			if strings.HasPrefix(query, verb) {
				return func(...any) error { return errOther }
			}
			return tx.QueryRowContext(ctx, query, args...)
		})
		_, err := retrysql.Once(t.Context(), retry.Policy{}, l, aKey, inMemoryTx(testutil.Fails()))
		if verb == "SELECT" { // which is a replay's
			_, err = retrysql.Once(t.Context(), retry.Policy{}, l, aKey, inMemoryTx(nil))
		}
		testutil.Equal(t, "the error when "+verb+" fails", err, errOther)
	}
}
