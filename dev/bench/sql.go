package main

import (
	"context"
	"database/sql"

	_ "modernc.org/sqlite"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// The database is in memory, so that no disk hides what we add.
func sqlContest(ctx context.Context) contest {
	db := must(sql.Open("sqlite", ":memory:"))
	context.AfterFunc(ctx, func() { _ = db.Close() })
	db.SetMaxOpenConns(1)
	must(db.Exec("CREATE TABLE counter (n INT); INSERT INTO counter VALUES (0)"))
	update := func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE counter SET n = n + 1")
		return err
	}
	transactor := retrysql.Tx(db.BeginTx, nil)
	return contest{
		title: "SQL: a transaction with one UPDATE, on SQLite",
		ours:  func() { check(retrysql.Run(ctx, retry.Policy{}, transactor, update)) },
		floor: entry{"hand-written", func() {
			tx := must(db.BeginTx(ctx, nil))
			check(update(ctx, tx))
			check(tx.Commit())
		}},
		ofFloor: true, bar: 1.05,
	}
}
