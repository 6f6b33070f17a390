package sqltest

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// These run with one client of each database.
var ledgerScenarios = []scenario{
	{"loops of every shape in a body keep the sum", nestedTransfers},
	{"Once: which keys are equal", equalKeys},
	{"Once: results that cannot be stored, or recalled", badResults},
	{"Once: a panic leaves the key free", panicLeavesTheKeyFree},
	{"Once: a missing table, and many Creates at once", createAtOnce},
	{"Once: Purge in short transactions", purgeMany},
	{"Once: a key's time starts when its work ends", expiryAfterTheWork},
	{"Once: a ledger of version 1 replays", replayVersion1},
	{"Once: the guide has the table", guideHasTheTable},
}

func equalKeys(t *testing.T, e *env) {
	l, long := e.created(t), strings.Repeat("k", 100_000)
	keys := []retrysql.Key{
		{Owner: "ab", Operation: "x", ID: "c"}, {Owner: "a", Operation: "bx", ID: "c"}, {Owner: "a", Operation: "b", ID: "xc"},
		{Owner: "bob", Operation: "pay", ID: "e"}, {Owner: "ada", Operation: "refund", ID: "e"},
		keyOf("e"), keyOf("E"), keyOf("é"), keyOf("e "), keyOf("e\x00"), keyOf("\xff"), keyOf("'; DROP TABLE ledger; --"), keyOf(long + "1"), keyOf(long + "2"),
	}
	for round := range 2 {
		for i, key := range keys {
			key.Request = [][]byte{nil, {}}[round]
			got, err := retrysql.Once(t.Context(), retry.Policy{}, l, key, writing(i+100*round))
			testutil.OK(t, err)
			testutil.Equal(t, fmt.Sprintf("%.20q", key.ID), got, i)
		}
	}
	reused := keyOf("e")
	reused.Request = []byte("more")
	_, err := retrysql.Once(t.Context(), retry.Policy{If: retry.All()}, l, reused, writing(0))
	testutil.Equal(t, "error", err, retrysql.ErrKeyReused)
	testutil.Equal(t, "writes", e.number(t, countWrites), len(keys))
}

type receipt struct {
	ID     int
	hidden string // which is no loss while it is zero
}

func badResults(t *testing.T, e *env) {
	l, eager := e.created(t), retry.Policy{If: retry.All()}
	const limit = 4 << 20
	_, notJSON := retrysql.Once(t.Context(), eager, l, keyOf("1"), writing(math.NaN()))
	_, undecodable := retrysql.Once(t.Context(), eager, l, keyOf("1"), writing[fmt.Stringer](time.Second))
	_, tooLarge := retrysql.Once(t.Context(), eager, l, keyOf("1"), writing(strings.Repeat("x", limit-1)))
	for says, err := range map[string]error{"NaN": notJSON, "cannot unmarshal": undecodable, "4 MiB": tooLarge} {
		if !strings.Contains(fmt.Sprint(err), says) || retry.GaveUp(err) {
			t.Errorf("got %.200v, want %s", err, says)
		}
	}
	testutil.Equal(t, "writes", e.number(t, countWrites), 0)

	length := testutil.Many(limit - 2) // and two quotes
	for range 2 {
		largest, err := retrysql.Once(t.Context(), eager, l, keyOf("1"), writing(strings.Repeat("x", length)))
		testutil.OK(t, err)
		testutil.Equal(t, "length", len(largest), length)
		decoded, err := retrysql.Once(t.Context(), eager, l, keyOf("2"), writing(receipt{ID: 7}))
		testutil.OK(t, err)
		testutil.Equal(t, "receipt", fmt.Sprint(decoded.ID, decoded.hidden), "7")
	}
	_, err := retrysql.Once(t.Context(), eager, l, keyOf("2"), writing("another type"))
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	testutil.Says(t, err, "no longer decodes")
	testutil.Judges(t, "GaveUp", retry.GaveUp, err, false)
	testutil.Equal(t, "writes", e.number(t, countWrites), 2)
}

func panicLeavesTheKeyFree(t *testing.T, e *env) {
	l := e.created(t)
	defer func() {
		testutil.Equal(t, "panic", recover(), "boom")
		testutil.Equal(t, "result", storing(t, l, 2), 2)
	}()
	_, _ = retrysql.Once(t.Context(), retry.Policy{}, l, keyOf("shared"), func(context.Context, session) (int, error) { panic("boom") })
}

func createAtOnce(t *testing.T, e *env) {
	l := e.ledgerOn(e.tx, time.Hour)
	_, onceErr := retrysql.Once(t.Context(), retry.Policy{}, l, keyOf("1"), writing(1))
	_, purgeErr := l.Purge(t.Context())
	for _, err := range []error{onceErr, purgeErr} {
		if text := fmt.Sprint(err); !strings.Contains(text, "Ledger.Create") || !strings.Contains(text, "retrykit_keys") {
			t.Errorf("with no table: %v", err)
		}
	}

	for range 3 {
		e.exec(t, "DROP TABLE IF EXISTS retrykit_keys")
		var creators sync.WaitGroup
		for range 8 {
			creators.Go(func() { testutil.Equal(t, "error", l.Create(t.Context()), nil) })
		}
		creators.Wait()
	}

	// Create waits for no transaction that is using the table.
	_, err := retrysql.Once(t.Context(), retry.Policy{}, l, keyOf("1"), func(ctx context.Context, _ session) (int, error) {
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		return 1, l.Create(ctx)
	})
	testutil.OK(t, err)
}

func purgeMany(t *testing.T, e *env) {
	const expired = 2000
	storing(t, e.created(t), 1)
	past := map[retrysql.Dialect]string{retrysql.Postgres: "'2000-01-01'", retrysql.MySQL: "'2000-01-01'", retrysql.SQLite: "0"}[e.dialect]
	var rows []string
	for i := range expired {
		rows = append(rows, fmt.Sprintf("('%d', '', '', %s)", i, past))
	}
	e.exec(t, "INSERT INTO retrykit_keys (key_digest, request_digest, claim, expires_at) VALUES "+strings.Join(rows, ","))
	transactions := 0

	deleted, err := e.ledgerOn(func(ctx context.Context, body func(session) error) error {
		transactions++
		return e.tx(ctx, body)
	}, time.Hour).Purge(t.Context())

	testutil.OK(t, err)
	testutil.Equal(t, "deleted, transactions, left", []int{deleted, transactions, e.number(t, "SELECT COUNT(*) FROM retrykit_keys")}, []int{expired, 3, 1})
}

func expiryAfterTheWork(t *testing.T, e *env) {
	e.created(t)
	millisecondsLeft := map[retrysql.Dialect]string{
		retrysql.Postgres: "(extract(epoch FROM expires_at - clock_timestamp()) * 1000)::bigint",
		retrysql.MySQL:    "TIMESTAMPDIFF(MICROSECOND, UTC_TIMESTAMP(6), expires_at) DIV 1000",
		retrysql.SQLite:   "expires_at - CAST(unixepoch('subsec') * 1000 AS INTEGER)",
	}[e.dialect]
	const keep = 200 * 365 * 24 * time.Hour
	var workEnded time.Time
	_, err := retrysql.Once(t.Context(), retry.Policy{}, e.ledgerOn(e.tx, keep), keyOf("1"), func(context.Context, session) (int, error) {
		e.awaitClock(t, 50) // so that the claim's own expiry would be too early
		workEnded = time.Now()
		return 1, nil
	})
	testutil.OK(t, err)
	left := time.Duration(e.number(t, "SELECT "+millisecondsLeft+" FROM retrykit_keys")) * time.Millisecond
	const rounding = 3 * time.Millisecond
	if left < keep-time.Since(workEnded)-rounding || left > keep+rounding {
		t.Errorf("%v are left of %v", left, keep)
	}
}

func guideHasTheTable(t *testing.T, e *env) {
	guide, err := os.ReadFile("../../docs/writes.md")
	testutil.OK(t, err)
	e.created(t)
	rows, err := e.other.Query("SELECT * FROM retrykit_keys")
	testutil.OK(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	testutil.OK(t, err)
	for _, column := range columns {
		if !bytes.Contains(guide, []byte("| `"+column+"` |")) {
			t.Errorf("the guide's table lacks %s", column)
		}
	}
}

func purgeBesideASlowPayment(t *testing.T, e *env) {
	l := e.created(t)
	var rows []string
	for i := range 600 {
		rows = append(rows, fmt.Sprintf("(UNHEX(SHA2('%d', 256)), '', '', UTC_TIMESTAMP() + INTERVAL %d MINUTE)", i, []int{-30, 30}[i/500]))
	}
	e.exec(t, "INSERT INTO retrykit_keys (key_digest, request_digest, claim, expires_at) VALUES "+strings.Join(rows, ","), "ANALYZE TABLE retrykit_keys")

	_, err := retrysql.Once(t.Context(), retry.Policy{}, l, keyOf("slow"), func(context.Context, session) (int, error) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		// The other payments are made while Purge still holds its locks.
		deleted, err := e.ledgerOn(func(ctx context.Context, body func(session) error) error {
			return e.tx(ctx, func(s session) error {
				err := body(s)
				for i := 0; i < 20 && err == nil; i++ {
					_, err = retrysql.Once(ctx, retry.Policy{Attempts: 1}, l, keyOf(fmt.Sprint(i)), writing(i))
				}
				return err
			})
		}, time.Minute).Purge(ctx)
		testutil.Equal(t, "deleted", deleted, 500)
		return 0, retry.Permanent(err)
	})
	testutil.OK(t, err)
	testutil.Equal(t, "the other payments", e.number(t, countWrites), 20)

	// Nor does Purge wait where the slow payment's key is the only one that is live.
	e.exec(t, "UPDATE retrykit_keys SET expires_at = '2000-01-01'")
	deleted, err := retrysql.Once(t.Context(), retry.Policy{}, l, keyOf("alone"), func(context.Context, session) (int, error) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		deleted, err := l.Purge(ctx)
		return deleted, retry.Permanent(err)
	})
	testutil.OK(t, err)
	testutil.Equal(t, "deleted", deleted, 121)
}

func connectionSettings(t *testing.T, e *env) {
	usual := e.created(t)
	for _, setting := range map[retrysql.Dialect][]string{
		retrysql.MySQL: {
			"?collation_connection=%27utf8_general_ci%27", "?collation_connection=%27latin1_swedish_ci%27", "?charset=latin1",
			"?character_set_connection=%27utf16%27", "?charset=ascii&interpolateParams=true", "?character_set_results=%27latin1%27",
		},
		retrysql.Postgres: {
			"&bytea_output=escape&default_query_exec_mode=exec", "&client_encoding=LATIN1", "&default_query_exec_mode=simple_protocol",
		},
	}[e.dialect] {
		odd := e.ledgerOn(e.open(t, e.directDSN()+setting, 0).tx, time.Hour)
		const want = `zoë 💶 \ '`
		for i, l := range []*retrysql.Ledger[session]{odd, odd, usual} {
			got, err := retrysql.Once(t.Context(), retry.Policy{}, l, keyOf(setting), writing(want+strings.Repeat("!", i)))
			testutil.Equal(t, setting+": error", err, nil)
			testutil.Equal(t, setting+": result", got, want)
		}
	}
}

func purgeUnderSafeUpdates(t *testing.T, e *env) {
	e.created(t)
	l := e.ledgerOn(e.open(t, e.directDSN()+"?sql_safe_updates=1", 0).tx, time.Millisecond)
	testutil.Equal(t, "result", storing(t, l, 5), 5)
	testutil.Eventually(t, "the key is purged", func() bool {
		deleted, err := l.Purge(t.Context())
		testutil.OK(t, err)
		return deleted == 1
	})
}
