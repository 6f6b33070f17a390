package outside

import (
	"context"
	"database/sql"
	"time"

	"github.com/jackc/pgx/v5"
	"gorm.io/gorm"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
	"github.com/retrykit/retrykit/retry/retrytest"
)

type store struct{ db, audit *sql.DB }

func wrong(ctx context.Context, db *sql.DB, s *store, conn *pgx.Conn, orm *gorm.DB) {
	retrysql.Run(ctx, retry.Policy{}, retrysql.Tx(db.BeginTx, nil), func(ctx context.Context, tx *sql.Tx) error {
		_, err := db.ExecContext(ctx, "") // want "db.ExecContext runs outside the transaction"
		return err
	})
	transactor := retrytest.Twice(retrysql.Tx(s.db.BeginTx, nil))
	retrysql.Run(ctx, retry.Policy{}, transactor, func(_ context.Context, _ *sql.Tx) error {
		return s.db.QueryRow("").Scan() // want "s.db.QueryRow runs outside"
	})
	viaPgx := func(ctx context.Context, body func(pgx.Tx) error) error { return pgx.BeginFunc(ctx, conn, body) }
	retrysql.Run(ctx, retry.Policy{}, viaPgx, func(ctx context.Context, tx pgx.Tx) error {
		return conn.Exec(ctx) // want "conn.Exec runs outside"
	})
	viaGORM := func(ctx context.Context, body func(*gorm.DB) error) error { return orm.Where().Transaction(body) }
	retrysql.Run(ctx, retry.Policy{}, viaGORM, func(_ context.Context, tx *gorm.DB) error {
		tx.Where(orm.Where()).Find()
		return orm.Where().Find().Error // want "orm.Find runs outside"
	})
}

func right(ctx context.Context, db, other *sql.DB, s, t *store, unknown retrysql.Transactor[*sql.Tx]) {
	retrysql.Run(ctx, retry.Policy{}, retrysql.Tx(s.db.BeginTx, nil), func(ctx context.Context, tx *sql.Tx) error {
		tx.ExecContext(ctx, "")
		s.audit.ExecContext(ctx, "")
		t.db.ExecContext(ctx, "")
		s.db.Stats()
		stmt, err := s.db.PrepareContext(ctx, "")
		tx.Stmt(stmt).Exec()
		return err
	})
	retrysql.Run(ctx, retry.Policy{}, retrysql.Tx(other.BeginTx, nil), func(ctx context.Context, other *sql.Tx) error {
		return other.QueryRowContext(ctx, "").Scan()
	})
	retrysql.Run(ctx, retry.Policy{}, unknown, func(context.Context, *sql.Tx) error { return db.QueryRow("").Scan() })
	var a, b retrysql.Transactor[*sql.Tx]
	a, b = retrytest.Twice(b), retrytest.Twice(a)
	retrysql.Run(ctx, retry.Policy{}, a, func(context.Context, *sql.Tx) error { return db.QueryRow("").Scan() })
	first := retrysql.Tx(db.BeginTx, nil)
	db = other
	retrysql.Run(ctx, retry.Policy{}, first, func(context.Context, *sql.Tx) error { return db.QueryRow("").Scan() })
}

func movedIntoTheTransaction(ctx context.Context, orm *gorm.DB) {
	viaGORM := func(ctx context.Context, body func(*gorm.DB) error) error { return orm.Transaction(body) }
	retrysql.Run(ctx, retry.Policy{}, viaGORM, func(_ context.Context, tx *gorm.DB) error {
		orm.Statement.ConnPool = tx.Statement.ConnPool
		return orm.Find().Error
	})
}

func inALedger(ctx context.Context, db, other *sql.DB, unknown *retrysql.Ledger[*sql.Tx]) {
	ledger := retrysql.NewLedger(retrysql.Postgres, time.Hour, retrysql.Tx(db.BeginTx, nil), (*sql.Tx).QueryRowContext)
	retrysql.Once(ctx, retry.Policy{}, ledger, retrysql.Key{}, func(_ context.Context, tx *sql.Tx) (int, error) {
		other.QueryRow("")
		return 0, db.QueryRow("").Scan() // want "db.QueryRow runs outside"
	})
	retrysql.Once(ctx, retry.Policy{}, unknown, retrysql.Key{}, func(context.Context, *sql.Tx) (int, error) { return 0, db.QueryRow("").Scan() })
}
