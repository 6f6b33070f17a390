package retrysql_test

import (
	"cmp"
	"context"
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/adapter"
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
		if longest := slices.MaxFunc(rec.Retries, func(a, b retry.Event) int { return int(a.Delay - b.Delay) }); longest.Delay < 100*time.Millisecond {
			t.Errorf("the longest wait is %v", longest.Delay)
		}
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
				testutil.Judges(t, "Transient", retrysql.Transient, err, false)
				testutil.Judges(t, "Conflict", retrysql.Conflict, err, false)
			})
		}
	}
}

func TestATransactionThatNeverBeganIsAnOrdinaryFailure(t *testing.T) {
	p := retry.Policy{Attempts: 2, Backoff: retry.Constant(0)}
	_, err := retrysql.DoValue(t.Context(), p, committing(testutil.Always(&adapter.NotBegun{Err: io.EOF})), inTx(testutil.Fails()))
	testutil.Equal[error](t, "error", err, &retry.Error{Attempts: 2, Reason: retry.ErrMaxAttempts, Last: io.EOF, Earlier: []error{io.EOF}})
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
			testutil.Equal(t, "unknown", errors.Is(err, retry.ErrOutcomeUnknown), name == "swallows the error")
			testutil.Equal(t, "never called", strings.Contains(err.Error(), "without calling"), name == "never calls body")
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
		testutil.Judges(t, "Transient", retrysql.Transient, err, false)
		testutil.Judges(t, "Conflict", retrysql.Conflict, err, false)
	}
}

func TestPostgreSQLCodes(t *testing.T) {
	for _, code := range []stateError{"40001", "40P01", "55P03"} {
		testutil.Judges(t, "Transient", retrysql.Transient, code, true)
		testutil.Judges(t, "Conflict", retrysql.Conflict, code, true)
	}
	for _, code := range []stateError{"08000", "08001", "08003", "08004", "08006", "25P03", "53300", "57P01", "57P02", "57P03", "57P05"} {
		testutil.Judges(t, "Transient", retrysql.Transient, code, true)
		testutil.Judges(t, "Conflict", retrysql.Conflict, code, false)
	}
	for _, code := range []stateError{"53100", "53200", "53400", "08P01", "25006", "57P04"} {
		testutil.Judges(t, "Transient", retrysql.Transient, code, false)
	}
}

type protocolViolation string

func (e protocolViolation) Error() string  { return "FATAL: " + string(e) }
func (protocolViolation) SQLState() string { return "08P01" }

func TestPgBouncersMessages(t *testing.T) {
	for want, messages := range map[bool][]protocolViolation{
		true: {
			"server conn crashed?", "server connection closed", "server shutting down", "database removed", "pause mode",
			"database configuration changed", "suspend_timeout", "no more connections allowed (max_client_conn)",
			"client connections exceeded (max_db_client_connections)", "query_wait_timeout", "client_idle_timeout",
			"client_login_timeout (server down)", "idle transaction timeout", "pgbouncer cannot connect to server",
			"server login has been failing, try again later (server_login_retry)", "connect failed", "connect timeout", "server DNS lookup failed",
		},
		false: {
			"bind message supplies 0 parameters", "query timeout", "query_timeout", "transaction timeout", "SASL authentication failed",
			"server login has been failing, cached error: password authentication failed (server_login_retry)",
		},
	} {
		for _, err := range messages {
			testutil.Equal(t, string(err), retrysql.Transient(err), want)
			testutil.Judges(t, "Conflict", retrysql.Conflict, err, false)
		}
	}
}

func TestARefusalOverrulesTheDialErrorBesideIt(t *testing.T) {
	for _, refusal := range []error{
		stateError("28P01"), stateError("28000"), stateError("3D000"), stateError("42501"), x509.UnknownAuthorityError{},
		protocolViolation("password authentication failed"), protocolViolation("no such user"), protocolViolation("no such database: x"),
		protocolViolation("unix socket login rejected"), protocolViolation("server login failed: wrong password type"),
	} {
		testutil.Judges(t, "Transient", retrysql.Transient, errors.Join(syscall.ECONNREFUSED, refusal), false)
	}
	// With sslmode=prefer, one address can give both of these.
	testutil.Judges(t, "Transient", retrysql.Transient, errors.Join(stateError("53300"), stateError("28000")), true) // a full server
}

// connection is a transaction for retrysql.Tx.
type connection struct{ rollback error }

func (connection) Commit() error     { return nil }
func (c connection) Rollback() error { return c.rollback }

func TestWhoseEOFItIs(t *testing.T) {
	decoding := fmt.Errorf("decode: %w", io.EOF)
	for name, tc := range map[string]struct {
		matcher               retry.Matcher
		begin, body, rollback error
		attempts              int
	}{
		"the body's":                    {nil, nil, io.EOF, nil, 1},
		"wrapped":                       {nil, nil, decoding, nil, 1},
		"with Transient in If":          {retry.Any(retrysql.Transient, retry.Is(errOther)), nil, io.EOF, nil, 1},
		"one that If asks for":          {retry.Is(io.EOF), nil, io.EOF, nil, 2},
		"a COPY's, connection cut":      {nil, nil, io.EOF, driver.ErrBadConn, 2},
		"after the body's own rollback": {nil, nil, io.EOF, sql.ErrTxDone, 1},
		"at BEGIN":                      {nil, io.EOF, nil, nil, 2},
		"unexpected, and connected":     {nil, nil, io.ErrUnexpectedEOF, nil, 1},
		"unexpected, connection cut":    {nil, nil, io.ErrUnexpectedEOF, driver.ErrBadConn, 2},
	} {
		attempts := 0
		tx := retrysql.Tx(func(context.Context, *sql.TxOptions) (connection, error) {
			attempts++
			return connection{tc.rollback}, tc.begin
		}, nil)
		err := retrysql.Run(t.Context(), retry.Policy{Attempts: 2, If: tc.matcher}, tx, func(context.Context, connection) error { return tc.body })
		if testutil.Equal(t, name, attempts, tc.attempts); attempts == 1 {
			testutil.Equal(t, name+": error", err, tc.body)
		}
	}
}

func TestTxPanicsOnANilFunction(t *testing.T) {
	defer func() { testutil.Equal[any](t, "panic", recover(), "retrysql: Tx: nil function") }()
	retrysql.Tx[*sql.Tx](nil, nil)
}

func TestTransientLooksAtEachErrorAFewTimes(t *testing.T) {
	testutil.LooksAFewTimes(t, retrysql.Transient)
}

func TestIfIsAskedOnceAboutABodysEOF(t *testing.T) {
	for _, eof := range []error{io.EOF, io.ErrUnexpectedEOF} {
		asked := 0
		p := retry.Policy{Attempts: 1, If: func(err error) bool { asked++; return errors.Is(err, eof) }}
		err := retrysql.Run(t.Context(), p, retrysql.Tx(beginQuietly, nil), func(context.Context, quietTx) error { return eof })
		testutil.Matches(t, err, eof, retry.ErrMaxAttempts)
		testutil.Equal(t, "times If was asked", asked, 1)
	}
}

type quietTx struct{}

func beginQuietly(context.Context, *sql.TxOptions) (quietTx, error) { return quietTx{}, nil }

func (quietTx) Commit() error   { return nil }
func (quietTx) Rollback() error { return nil }

func TestTxReturnsItsBodysOwnError(t *testing.T) {
	err := retrysql.Tx(beginQuietly, nil)(t.Context(), func(quietTx) error { return io.ErrUnexpectedEOF })
	testutil.Equal(t, "error", err, io.ErrUnexpectedEOF)
}

func TestNothingCommitsOnceTheCallersContextHasEndedThoughTheAttemptsHasNotHeard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		caller, commit := testutil.NewLateParent(t.Context(), time.Second), testutil.Fails()
		err := retrysql.Run(caller, retry.Policy{AttemptTimeout: time.Hour}, committing(commit), func(context.Context, int) error {
			caller.End(context.Canceled)
			return nil
		})
		testutil.Matches(t, err, context.Canceled)
		testutil.Equal(t, "commits", commit.Calls(), 0)
	})
}

func TestConflictsDoNotMakeAHostDown(t *testing.T) {
	for failure, down := range map[error]bool{stateError("40001"): false, stateError("57P03"): true} {
		synctest.Test(t, func(t *testing.T) {
			p := retry.Policy{Host: new(retry.Host), Attempts: 1}
			for range 10 {
				_, _ = retrysql.DoValue(t.Context(), p, committing(testutil.Fails()), inTx(testutil.Always(failure)))
			}
			testutil.Equal(t, "down after "+failure.Error(), p.Host.Down(), down)
		})
	}
}

func TestBeginGetsTheAttemptsValuesAndItsEnd(t *testing.T) {
	type tenant struct{}
	type shard struct{}
	for _, timeout := range []time.Duration{0, time.Second} {
		for _, wrapped := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				tx := retrysql.Tx(func(ctx context.Context, _ *sql.TxOptions) (quietTx, error) {
					testutil.Equal(t, "it has the caller's value", ctx.Value(tenant{}) != nil, true)
					testutil.Equal(t, "it has the wrapper's value", ctx.Value(shard{}) != nil, wrapped)
					<-ctx.Done()
					return quietTx{}, ctx.Err()
				}, nil)
				if inner := tx; wrapped {
					tx = func(ctx context.Context, body func(quietTx) error) error {
						return inner(context.WithValue(ctx, shard{}, 1), body)
					}
				}
				ctx, cancel := context.WithTimeout(context.WithValue(t.Context(), tenant{}, 1), time.Minute)
				defer cancel()
				start := time.Now()
				err := retrysql.Run(ctx, retry.Policy{Attempts: 1, AttemptTimeout: timeout}, tx, func(context.Context, quietTx) error { return nil })
				testutil.Matches(t, err, context.DeadlineExceeded)
				testutil.Equal(t, "BEGIN's wait", time.Since(start), cmp.Or(timeout, time.Minute))
			})
		}
	}
}
