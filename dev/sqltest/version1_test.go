package sqltest

// The ledgers in testdata were written by the first release that had Once. Users
// have tables like them, so neither they nor this test may ever change.

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

type version1Receipt struct {
	Charge int64     `json:"charge"`
	Note   string    `json:"note"`
	At     time.Time `json:"at"`
	Lines  []byte    `json:"lines"`
}

var version1 = []struct {
	key     retrysql.Key
	receipt version1Receipt
}{
	{retrysql.Key{Owner: "ada", Operation: "pay", ID: "1"}, version1Receipt{Charge: 1}},
	{
		retrysql.Key{Owner: "zoë", Operation: "refund", ID: strings.Repeat("long ", 100), Request: []byte("amount=100\x00\xff")},
		version1Receipt{1<<53 + 1, "<naïve> \"quote\"", time.Date(2026, 12, 27, 12, 0, 0, 1, time.UTC), []byte{0, 255}},
	},
}

func replayVersion1(t *testing.T, e *env) {
	dump, err := os.ReadFile("testdata/" + map[retrysql.Dialect]string{retrysql.Postgres: "postgres", retrysql.MySQL: "mysql", retrysql.SQLite: "sqlite"}[e.dialect] + "-v1.sql")
	testutil.OK(t, err)
	e.exec(t, strings.Split(strings.TrimSuffix(string(dump), ";\n"), ";\n")...)
	l := e.created(t)
	deleted, err := l.Purge(t.Context())
	testutil.OK(t, err)
	testutil.Equal(t, "deleted: the one key that was kept for a moment", deleted, 1)

	never := func(context.Context, session) (version1Receipt, error) { panic("the work ran again") }
	for _, stored := range version1 {
		got, err := retrysql.Once(t.Context(), retry.Policy{}, l, stored.key, never)
		testutil.OK(t, err)
		testutil.Equal(t, "receipt", got, stored.receipt)

		stored.key.Request = []byte("another")
		_, err = retrysql.Once(t.Context(), retry.Policy{}, l, stored.key, never)
		testutil.Equal(t, "error", err, retrysql.ErrKeyReused)
	}
	testutil.Equal(t, "a new key's result", storing(t, l, 5), 5)
}
