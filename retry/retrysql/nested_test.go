package retrysql_test

import (
	"context"
	"database/sql"
	"fmt"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
	"github.com/retrykit/retrykit/retry/retrytest"
)

type deadlock struct{}

func (deadlock) Error() string    { return "deadlock" }
func (deadlock) SQLState() string { return "40P01" }

// transactionsOf runs body in transactions that do nothing, and counts them.
func transactionsOf(t *testing.T, body func(context.Context) error) (transactions int, err error) {
	tx := func(_ context.Context, body func(int) error) error { transactions++; return body(0) }
	err = retrysql.Run(t.Context(), retry.Policy{}, tx, func(ctx context.Context, _ int) error { return body(ctx) })
	return transactions, err
}

func TestALoopInABodyRetriesAllButAConflict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := testutil.Fails(errOther, deadlock{}, errOther)
		transactions, err := transactionsOf(t, func(ctx context.Context) error { return retry.Run(ctx, retry.Policy{}, fn.Run) })
		testutil.OK(t, err)
		testutil.Equal(t, "transactions and calls", []int{transactions, fn.Calls()}, []int{2, 4})

		fn = testutil.Fails(deadlock{})
		testutil.OK(t, retry.Run(t.Context(), retry.Policy{}, fn.Run)) // outside a body
	})
}

func TestOnlyAConflictOfARacesLoserEndsTheTransaction(t *testing.T) {
	for losersErr, want := range map[error]int{deadlock{}: 2, errOther: 1, (*deadlock)(nil): 1} {
		synctest.Test(t, func(t *testing.T) {
			first := testutil.Fails(losersErr)
			first.Takes = time.Minute
			transactions, err := transactionsOf(t, func(ctx context.Context) error {
				_, err := retry.Hedged(ctx, retry.Policy{}, &retry.Hedge{After: time.Second}, func(ctx context.Context, n int) (int, error) {
					if n == 1 {
						return first.Value(ctx)
					}
					return 0, nil
				})
				return err
			})
			testutil.OK(t, err)
			testutil.Equal(t, fmt.Sprintf("transactions after a %T", losersErr), transactions, want)
		})
	}
}

func TestABatchInABodyMakesNoCallAfterAConflict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent []int
		second := testutil.Fails(deadlock{})
		transactions, err := transactionsOf(t, func(ctx context.Context) error {
			_, err := retry.InBatches(ctx, retry.Policy{}, []int{1, 2, 3, 4}, 2, func(ctx context.Context, pending []int) ([]retry.Result[int], error) {
				sent = append(sent, pending...)
				return []retry.Result[int]{{}, {Err: second.Run(ctx)}}, nil
			})
			return err
		})
		testutil.OK(t, err)
		testutil.Equal(t, "transactions", transactions, 2)
		testutil.Equal(t, "sent", sent, []int{1, 2, 1, 2, 3, 4})
	})
}

func TestATransactionInABodyRetriesItsOwnConflicts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := testutil.Fails(deadlock{})
		transactions, err := transactionsOf(t, func(ctx context.Context) error {
			return retrysql.Run(ctx, retry.Policy{}, inMemory(), func(ctx context.Context, _ memoryTx) error { return fn.Run(ctx) })
		})
		testutil.OK(t, err)
		testutil.Equal(t, "outer transactions, and inner", []int{transactions, fn.Calls()}, []int{1, 2})
	})
}

func TestOnlyAConflictRepeatsABodyWhoseBatchWasPartlyDone(t *testing.T) {
	transactions, err := transactionsOf(t, func(ctx context.Context) error {
		_, err := retry.Batch(ctx, retry.Policy{Attempts: 1}, []int{1, 2}, func(context.Context, []int) ([]retry.Result[int], error) {
			return []retry.Result[int]{{}, {Err: syscall.ECONNRESET}}, nil
		})
		return err
	})
	testutil.Equal(t, "transactions", transactions, 1)
	testutil.Misses(t, err, retry.ErrOutcomeUnknown)
}

func TestOnceInsideOnceMayUseTheKeyInAnotherDatabase(t *testing.T) {
	got, err := retrysql.Once(t.Context(), retry.Policy{}, ledgerOn(inMemory()), aKey, func(ctx context.Context, _ memoryTx) (int, error) {
		return retrysql.Once(ctx, retry.Policy{}, ledgerOn(inMemory()), aKey, inMemoryTx(testutil.Fails()))
	})
	testutil.OK(t, err)
	testutil.Equal(t, "result", got, 1)
}

func TestWhichCommitsInABodyKeepItFromRunningAgain(t *testing.T) {
	nothing := func(context.Context, quietTx) error { return nil }
	writing, reading := retrysql.Tx(beginQuietly, nil), retrysql.Tx(beginQuietly, &sql.TxOptions{ReadOnly: true})
	for name, tc := range map[string]struct {
		helper       func(context.Context) error
		transactions int
	}{
		"a commit": {func(ctx context.Context) error { return retrysql.Run(ctx, retry.Policy{}, writing, nothing) }, 1},
		"a commit whose reply is lost": {func(ctx context.Context) error {
			return retrysql.Run(ctx, retry.Policy{}, retrytest.LoseCommit(writing), nothing)
		}, 1},
		"a commit whose body has called a read-only Transactor itself": {func(ctx context.Context) error {
			return retrysql.Run(ctx, retry.Policy{}, writing, func(ctx context.Context, _ quietTx) error {
				return reading(ctx, func(quietTx) error { return nil })
			})
		}, 1},
		"a rollback": {func(ctx context.Context) error {
			return retrysql.Run(ctx, retry.Policy{}, writing, func(context.Context, quietTx) error { return errOther })
		}, 2},
		"a read": {func(ctx context.Context) error { return retrysql.Run(ctx, retry.Policy{}, reading, nothing) }, 2},
		"an idempotent one": {func(ctx context.Context) error {
			return retrysql.Run(ctx, retry.Policy{Idempotent: true}, writing, nothing)
		}, 2},
		"Once": {func(ctx context.Context) error {
			_, err := retrysql.Once(ctx, retry.Policy{}, ledgerOn(inMemory()), aKey, inMemoryTx(testutil.Fails()))
			return err
		}, 2},
	} {
		conflict := testutil.Fails(deadlock{})
		transactions, err := transactionsOf(t, func(ctx context.Context) error {
			_ = tc.helper(ctx)
			return conflict.Run(ctx)
		})
		testutil.Equal(t, "transactions after "+name, transactions, tc.transactions)
		if tc.transactions == 1 {
			testutil.Matches(t, err, deadlock{})
			testutil.Says(t, err, "another transaction has committed", "retrysql.Once")
		}
	}
}

func TestALoopAfterTheCommitRetriesConflicts(t *testing.T) {
	var later context.Context
	_, err := transactionsOf(t, func(ctx context.Context) error { later = context.WithoutCancel(ctx); return nil })
	testutil.OK(t, err)
	testutil.OK(t, retry.Run(later, retry.Policy{Backoff: retry.Constant(0)}, testutil.Fails(deadlock{}).Run))
}

func TestALoopInATransactionThatHasFailedKeepsTheFailure(t *testing.T) {
	p := retry.Policy{Backoff: retry.Constant(0)}
	for _, echo := range []error{stateError("25P02"), sql.ErrTxDone} {
		for name, loop := range map[string]func(context.Context, *testutil.Script) error{
			"Run": func(ctx context.Context, s *testutil.Script) error { return retry.Run(ctx, p, s.Run) },
			"Batch": func(ctx context.Context, s *testutil.Script) error {
				_, err := retry.Batch(ctx, p, []int{1}, func(ctx context.Context, _ []int) ([]retry.Result[int], error) { return nil, s.Run(ctx) })
				return err
			},
		} {
			statement := testutil.Always(stateError("23505"), echo, echo)
			_, err := transactionsOf(t, func(ctx context.Context) error { return loop(ctx, statement) })
			testutil.Equal(t, name+": sends", statement.Calls(), 2)
			testutil.Equal(t, name+": code", testutil.Holds[stateError](t, err), "23505")
		}
	}
}
