package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/retrykit/retrykit/internal/testutil/dbserver"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// An owner stands in for the test that a throwaway server expects to belong to.
type owner struct {
	testing.TB
	cleanups []func()
}

func (*owner) Helper()                           {}
func (o *owner) Cleanup(f func())                { o.cleanups = append(o.cleanups, f) }
func (*owner) Fatal(args ...any)                 { log.Panic(args...) }
func (*owner) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (*owner) Skip(args ...any)                  { log.Panic(args...) }

func (o *owner) cleanUp() {
	for _, f := range slices.Backward(o.cleanups) {
		f()
	}
}

// A shop is a schema with a ledger and a table of charges.
type shop struct {
	db     *sql.DB
	ledger *retrysql.Ledger[*sql.Tx]
}

// newShop fills the ledger with keys, of which a tenth have expired.
func newShop(ctx context.Context, addr string, keys int) shop {
	schema := fmt.Sprint("keys_", keys)
	db := must(sql.Open("pgx", dbserver.PostgresDSN(addr)+"&search_path="+schema))
	must(db.Exec("CREATE SCHEMA " + schema + "; CREATE TABLE charges (id BIGSERIAL, amount INT)"))
	s := shop{db, retrysql.NewLedger(retrysql.Postgres, time.Hour, retrysql.Tx(db.BeginTx, nil), (*sql.Tx).QueryRowContext)}
	check(s.ledger.Create(ctx))
	must(db.Exec(`INSERT INTO retrykit_keys SELECT sha256(int8send(n)), sha256(int8send(-n)), uuid_send(gen_random_uuid()), '12345',
		now() + (n::float / $1 - 0.1) * interval '1000 days' - interval '1 second' FROM generate_series(1, $1::bigint) n`, keys))
	must(db.Exec("VACUUM ANALYZE retrykit_keys"))
	must(db.Exec("CHECKPOINT"))
	return s
}

func charge(ctx context.Context, tx *sql.Tx) (id int, err error) {
	err = tx.QueryRowContext(ctx, "INSERT INTO charges (amount) VALUES (100) RETURNING id").Scan(&id)
	return id, err
}

func (s shop) pay(ctx context.Context, id string) error {
	_, err := retrysql.Once(ctx, retry.Policy{}, s.ledger, retrysql.Key{Owner: "ada", Operation: "pay", ID: id}, charge)
	return err
}

// statementsOf returns the ledger's own statements, while work runs.
func (s shop) statementsOf(work func(shop)) (statements []string) {
	s.ledger = retrysql.NewLedger(retrysql.Postgres, time.Hour, retrysql.Tx(s.db.BeginTx, nil),
		func(tx *sql.Tx, ctx context.Context, query string, args ...any) *sql.Row {
			statements = append(statements, query)
			return tx.QueryRowContext(ctx, query, args...)
		})
	work(s)
	return statements
}

// payByHand runs Once's claim and store around the charge.
func (s shop) payByHand(ctx context.Context, claim, store string) {
	key, request, token := sha256.Sum256([]byte(rand.Text())), sha256.Sum256(nil), make([]byte, 16)
	tx := must(s.db.BeginTx(ctx, nil))
	var done bool
	check(tx.QueryRowContext(ctx, claim, key[:], request[:], token, time.Hour.Milliseconds()).Scan(&done))
	result := must(json.Marshal(must(charge(ctx, tx))))
	check(tx.QueryRowContext(ctx, store, result, time.Hour.Milliseconds(), key[:], request[:], token).Scan(&done))
	expect(done)
	check(tx.Commit())
}

func reportLedger(ctx context.Context) {
	o := new(owner)
	defer o.cleanUp()
	addr := dbserver.Postgres(o).Addr
	small, large := newShop(ctx, addr, 100_000), newShop(ctx, addr, 1_000_000)
	defer small.db.Close()
	defer large.db.Close()

	payOne := func(s shop) { check(s.pay(ctx, "one")) }
	newKey, replay := small.statementsOf(payOne), small.statementsOf(payOne)
	var charges int
	check(small.db.QueryRow("SELECT COUNT(*) FROM charges").Scan(&charges))
	fmt.Printf("  a new key: %d statements more than DoValue; a replay: %d statements, and %d calls of fn\n", len(newKey), len(replay), charges-1)

	paying := func(s shop) func() { return func() { check(s.pay(ctx, rand.Text())) } }
	for _, c := range []contest{
		{title: "a new key, with 1,000,000 keys stored", ours: paying(large), floor: entry{"100,000 keys", paying(small)}, bar: 1.5},
		{title: "a new key", ours: paying(small), floor: entry{"hand-written", func() { small.payByHand(ctx, newKey[0], newKey[1]) }}, bar: 1.06},
	} {
		c.ofFloor, c.rounds = true, 2000
		c.report(c.measure())
	}
	reportPurge(ctx, large)
}

func reportPurge(ctx context.Context, s shop) {
	var paid, failed atomic.Int64
	var payers sync.WaitGroup
	var purged atomic.Bool
	for range 2 {
		payers.Go(func() {
			for !purged.Load() {
				paid.Add(1)
				if s.pay(ctx, rand.Text()) != nil {
					failed.Add(1)
				}
			}
		})
	}
	var deleted int
	start := time.Now()
	statements := s.statementsOf(func(s shop) { deleted = must(s.ledger.Purge(ctx)) })
	took := time.Since(start)
	purged.Store(true)
	payers.Wait()

	var plan string
	check(s.db.QueryRow("EXPLAIN (FORMAT JSON) " + statements[0]).Scan(&plan))
	fmt.Printf("\nPurge, while Once runs\n  %d keys deleted in %v, in %d transactions; by the index: %t; %d of %d calls failed\n",
		deleted, took.Round(time.Millisecond), len(statements), strings.Contains(plan, "retrykit_keys_expires_at") && !strings.Contains(plan, "Seq Scan"),
		failed.Load(), paid.Load())
}
