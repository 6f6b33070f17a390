package retrysql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// These tests hold the adapter's logic in virtual time. Those on real databases
// are in dev/sqltest.

type stateError string

func (e stateError) Error() string    { return "SQLSTATE " + string(e) }
func (e stateError) SQLState() string { return string(e) }

const (
	errSerialization stateError = "40001"
	errDeadlock      stateError = "40P01"
)

var errOther = errors.New("other")

// committing returns a Transactor whose commits follow a script.
func committing(commit *testutil.Script) retrysql.Transactor[int] {
	return func(ctx context.Context, body func(int) error) error {
		if err := body(0); err != nil {
			return err
		}
		return commit.Run(ctx)
	}
}

func inTx(s *testutil.Script) func(context.Context, int) (int, error) {
	return func(ctx context.Context, _ int) (int, error) { return s.Value(ctx) }
}

func TestPolicyFields(t *testing.T) {
	for name, tc := range map[string]struct {
		policy retry.Policy
		calls  int
		want   error
	}{
		"the default is 30":       {retry.Policy{}, 30, retry.ErrMaxAttempts},
		"MaxElapsed lifts it":     {retry.Policy{Backoff: retry.Constant(time.Second), MaxElapsed: time.Minute}, 61, retry.ErrMaxElapsed},
		"If replaces the default": {retry.Policy{If: retry.Is(errOther)}, 1, errSerialization},
		"Rules":                   {retry.Policy{Rules: []retry.Rule{{If: retry.Is(errDeadlock), Attempts: 2}}}, 4, retry.ErrMaxAttempts},
		"Budget":                  {retry.Policy{Budget: &retry.Budget{Burst: 2, PerSecond: -1}}, 3, retry.ErrBudgetSpent},
		"invalid":                 {retry.Policy{Attempts: -1}, 0, retry.ErrInvalidPolicy},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fn := testutil.Always(errSerialization, errDeadlock)
				v, err := retrysql.DoValue(t.Context(), tc.policy, committing(testutil.Fails()), inTx(fn))
				testutil.Matches(t, err, tc.want)
				testutil.Equal(t, "value", v, 0)
				testutil.Equal(t, "calls", fn.Calls(), tc.calls)
			})
		})
	}
}

func TestTheDefaultBackoffRunsFrom10To640Milliseconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p retry.Policy
		rec := testutil.Record(&p)
		_, _ = retrysql.DoValue(t.Context(), p, committing(testutil.Always(errSerialization)), inTx(testutil.Fails()))
		testutil.Equal(t, "retries", len(rec.Retries), 29)
		for i, e := range rec.Retries {
			if e.Delay > 10*time.Millisecond<<min(i, 6) {
				t.Errorf("wait %d is %v", i+1, e.Delay)
			}
		}
	})
}

func TestOnlyAProvenRollbackIsRetriedAfterCommit(t *testing.T) {
	for proven, errs := range map[bool][]error{
		true: {errSerialization, fmt.Errorf("commit: %w", errDeadlock), stateError("23503")},
		false: {
			errOther, io.EOF, driver.ErrBadConn, sql.ErrTxDone, context.DeadlineExceeded, stateError("40003"), stateError("57P01"),
			errors.Join(errSerialization, retry.ErrOutcomeUnknown),
		},
	} {
		for _, commitErr := range errs {
			t.Run(commitErr.Error(), func(t *testing.T) {
				p := retry.Policy{If: retry.All(), Backoff: retry.Constant(0)}
				v, err := retrysql.DoValue(t.Context(), p, committing(testutil.Fails(commitErr)), inTx(testutil.Fails()))
				if proven {
					testutil.OK(t, err)
					testutil.Equal(t, "the second attempt's value", v, 2)
					return
				}
				testutil.Matches(t, err, commitErr, retry.ErrOutcomeUnknown)
				testutil.Equal(t, "value", v, 0)
				testutil.Equal(t, "Transient or Conflict", retrysql.Transient(err) || retrysql.Conflict(err), false)
			})
		}
	}
}

func TestAnAttemptThatOutlastsItsContextIsNotCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		commit, fn := testutil.Fails(), testutil.Fails()
		fn.Takes = time.Second
		_, err := retrysql.DoValue(t.Context(), retry.Policy{Attempts: 2, AttemptTimeout: time.Second}, committing(commit), inTx(fn))

		testutil.Matches(t, err, retry.ErrAttemptTimeout, retry.ErrMaxAttempts)
		testutil.Misses(t, err, retry.ErrOutcomeUnknown)
		testutil.Equal(t, "commits", commit.Calls(), 0)
	})
}

func TestAFaultyTransactorNeverHidesAFailure(t *testing.T) {
	for name, tc := range map[string]struct {
		tx   retrysql.Transactor[int]
		want []error
	}{
		"never calls body":   {func(context.Context, func(int) error) error { return nil }, nil},
		"swallows the error": {func(_ context.Context, body func(int) error) error { _ = body(0); return nil }, []error{errOther, retry.ErrOutcomeUnknown}},
		"replaces the error": {func(_ context.Context, body func(int) error) error { _ = body(0); return io.EOF }, []error{errOther, io.EOF}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := retrysql.DoValue(t.Context(), retry.Policy{}, tc.tx, inTx(testutil.Always(retry.Permanent(errOther))))
			testutil.Misses(t, err, retry.ErrMaxAttempts)
			testutil.Matches(t, err, tc.want...)
		})
	}
}

// boxed has a comparable type, yet == panics on it when it holds a slice.
type boxed struct{ error }

type errorList []error

func (errorList) Error() string { return "several" }

func TestAnUncomparableErrorComesBackAsItIs(t *testing.T) {
	for _, want := range []error{errorList{errOther}, boxed{errorList{errOther}}} {
		_, err := retrysql.DoValue(t.Context(), retry.Policy{}, committing(testutil.Fails()), inTx(testutil.Always(want)))
		testutil.Equal(t, "error", err, want)
	}
}

// Error and MySQLError look like the drivers' errors, and are not.
type (
	Error      struct{ code int }
	MySQLError struct{ Number uint16 }
)

func (e *Error) Error() string      { return "not SQLite" }
func (e *Error) Code() int          { return e.code }
func (e *MySQLError) Error() string { return "not MySQL" }

func TestAnUnknownErrorIsNeitherConflictNorTransient(t *testing.T) {
	for _, err := range []error{
		nil, errOther, sql.ErrNoRows, sql.ErrTxDone, context.Canceled, &Error{5}, &MySQLError{1213}, (*MySQLError)(nil),
		stateError("40003"), stateError("08007"), stateError("23505"), stateError("57014"), errors.New("deadlock detected"),
	} {
		testutil.Equal(t, fmt.Sprintf("%#v", err), retrysql.Conflict(err) || retrysql.Transient(err), false)
	}
}
