package services

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/dbserver"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// A till charges payments. Its table has no unique key, so a double charge would show.
type till struct {
	db     *sql.DB
	ledger *retrysql.Ledger[*sql.Tx]
}

func newTill(db *sql.DB) till {
	return till{db, retrysql.NewLedger(retrysql.Postgres, time.Hour, retrysql.Tx(db.BeginTx, nil), (*sql.Tx).QueryRowContext)}
}

func openTill(t *testing.T, server *dbserver.Server) till {
	tl := newTill(openPostgres(t, server.Addr))
	testutil.OK(t, tl.ledger.Create(t.Context()))
	_, err := tl.db.Exec("CREATE TABLE charges (id SERIAL, payment TEXT)")
	testutil.OK(t, err)
	return tl
}

func (tl till) pay(ctx context.Context, p retry.Policy, key string) (charge int, _ error) {
	return retrysql.Once(ctx, p, tl.ledger, retrysql.Key{Owner: "ada", Operation: "pay", ID: key}, func(ctx context.Context, tx *sql.Tx) (id int, err error) {
		err = tx.QueryRowContext(ctx, "INSERT INTO charges (payment) VALUES ($1) RETURNING id", key).Scan(&id)
		return id, err
	})
}

// charges returns the IDs of the charges for each payment.
func (tl till) charges(t *testing.T, payments int) [][]int {
	rows, err := retry.DoValue(t.Context(), retry.Policy{}, func(context.Context) (*sql.Rows, error) {
		return tl.db.Query("SELECT payment::int, id FROM charges") // on a connection that a crash may have killed
	})
	testutil.OK(t, err)
	defer rows.Close()
	all := make([][]int, payments)
	for rows.Next() {
		var payment, id int
		testutil.OK(t, rows.Scan(&payment, &id))
		all[payment] = append(all[payment], id)
	}
	testutil.OK(t, rows.Err())
	return all
}

// audit fails unless each payment that has an answer was charged once, and has that charge's ID.
func (tl till) audit(t *testing.T, answers []int) {
	t.Helper()
	for payment, ids := range tl.charges(t, len(answers)) {
		if answer := answers[payment]; len(ids) > 1 || answer != 0 && (len(ids) == 0 || ids[0] != answer) {
			t.Fatalf("payment %d was answered with %d, and has the charges %v", payment, answer, ids)
		}
	}
}

// payAll makes payments from several goroutines, and returns the answers, with 0 for a failure.
func payAll(payments int, pay func(key string) int) []int {
	answers := make([]int, payments)
	var next atomic.Int64
	var wg sync.WaitGroup
	for range callers {
		wg.Go(func() {
			for i := next.Add(1) - 1; i < int64(payments); i = next.Add(1) - 1 {
				answers[i] = pay(fmt.Sprint(i))
			}
		})
	}
	wg.Wait()
	return answers
}

// untilAnswered returns a pay for payAll that sends its key again after any error.
func untilAnswered(t *testing.T, send func(ctx context.Context, key string) (int, error)) func(string) int {
	p := retry.Policy{MaxElapsed: 2 * time.Minute, Backoff: retry.Constant(5 * time.Millisecond)}
	return func(key string) int {
		charge, err := retry.DoValue(t.Context(), p, func(ctx context.Context) (int, error) {
			charge, err := send(ctx, key)
			return charge, retry.Idempotent(err)
		})
		if err != nil {
			t.Errorf("payment %s: %v", key, err)
		}
		return charge
	}
}

// every calls act on the test's goroutine each time that n more payments have been
// made, while payAll runs. A payment that is n ahead waits for it.
func every(n, payments int, act func(), pay func(key string) int) []int {
	due, done := make(chan struct{}), make(chan []int)
	var made atomic.Int64
	go func() {
		done <- payAll(payments, func(key string) int {
			if made.Add(1)%int64(n) == 0 {
				due <- struct{}{}
			}
			return pay(key)
		})
	}()
	for {
		select {
		case <-due:
			act()
		case answers := <-done:
			return answers
		}
	}
}

func TestPostgreSQLIsKilledUnderLoad(t *testing.T) {
	t.Parallel()
	server := dbserver.Postgres(t)
	tl, payments := openTill(t, server), testutil.Many(5000)
	var failures, doubts atomic.Int64
	pay := func(p retry.Policy) func(string) int {
		return func(key string) int {
			charge, err := tl.pay(t.Context(), p, key)
			if err != nil {
				failures.Add(1)
				doubts.Add(map[bool]int64{true: 1}[retry.Is(retry.ErrOutcomeUnknown)(err)])
				testutil.Eventually(t, "PostgreSQL is back", func() bool { return tl.db.Ping() == nil })
			}
			return charge
		}
	}

	// With one attempt, the callers that a crash hits are left without an answer.
	answers := every(payments/5+1, payments, func() { server.Crash(t); server.Start(t) }, pay(retry.Policy{Attempts: 1}))

	tl.audit(t, answers)
	t.Logf("%d payments, %d of them failed, %d in doubt", payments, failures.Load(), doubts.Load())
	if failures.Swap(0) == 0 {
		t.Error("no payment was hit by a crash")
	}
	again := every(payments/2+1, payments, func() { server.Crash(t); server.Start(t) }, pay(retry.Policy{MaxElapsed: time.Minute}))
	testutil.Equal(t, "failures when every key is sent again", failures.Load(), 0)
	tl.audit(t, answers)
	tl.audit(t, again)
}

func TestAGRPCHandlerChargesOnceThroughCuts(t *testing.T) {
	t.Parallel()
	tl, payments := openTill(t, dbserver.Postgres(t)), testutil.Many(3000)
	var calls atomic.Int64
	addr := service{check: func(ctx context.Context, requestID string) (int, error) {
		calls.Add(1)
		charge, err := tl.pay(ctx, retry.Policy{}, requestID)
		if err != nil {
			return 0, status.Error(codes.Unavailable, err.Error())
		}
		return charge, nil
	}}.serve(t)
	proxy := testutil.NewProxy(t, addr, testutil.RandomPlan(1, payments, 200, 4<<10, testutil.Cut, testutil.Abort, testutil.CutRequest))
	client := dial(t, proxy.Addr, grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(retry.Policy{Backoff: retry.Constant(2 * time.Millisecond)})))
	pay := untilAnswered(t, func(ctx context.Context, key string) (int, error) {
		paid, err := client.Check(ctx, &request{Service: key})
		return int(paid.GetStatus()), err
	})

	tl.audit(t, payAll(payments, pay))

	t.Logf("%d payments, %d calls, %d cuts", payments, calls.Load(), proxy.Faults.Load())
	if calls.Load() == int64(payments) {
		t.Error("no payment reached the handler twice")
	}
	tl.audit(t, payAll(payments, pay))
}
