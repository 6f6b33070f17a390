package sqltest

import (
	"context"
	"database/sql"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	_ "github.com/lib/pq"
	_ "github.com/mattn/go-sqlite3"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
	_ "modernc.org/sqlite"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry/retrysql"
)

const workers = 16

// A session is any client's transaction.
type session struct {
	exec func(ctx context.Context, query string) error
	scan func(ctx context.Context, query string, n *int) error

	queryRow func(ctx context.Context, query string, args ...any) pgx.Row // for a ledger
}

// run runs statements until one fails.
func (s session) run(ctx context.Context, queries ...string) error {
	for _, query := range queries {
		if err := s.exec(ctx, query); err != nil {
			return err
		}
	}
	return nil
}

// A client is a pool that is under test.
type client struct {
	tx    retrysql.Transactor[session]
	inUse func() int // connections
}

type opener func(t *testing.T, dsn string, level sql.IsolationLevel) client

// asSession hides a client's own type of transaction.
func asSession[X any](tx retrysql.Transactor[X], wrap func(X) session) retrysql.Transactor[session] {
	return func(ctx context.Context, body func(session) error) error {
		return tx(ctx, func(x X) error { return body(wrap(x)) })
	}
}

func openDB(t *testing.T, driver, dsn string) *sql.DB {
	db, err := sql.Open(driver, dsn)
	testutil.OK(t, err)
	db.SetMaxIdleConns(workers)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func inUse(db *sql.DB) func() int { return func() int { return db.Stats().InUse } }

func sqlSession(tx *sql.Tx) session {
	return session{
		exec: func(ctx context.Context, query string) error { _, err := tx.ExecContext(ctx, query); return err },
		scan: func(ctx context.Context, query string, n *int) error { return tx.QueryRowContext(ctx, query).Scan(n) },

		queryRow: func(ctx context.Context, query string, args ...any) pgx.Row {
			return tx.QueryRowContext(ctx, query, args...)
		},
	}
}

func viaSQL(driver string) opener {
	return func(t *testing.T, dsn string, level sql.IsolationLevel) client {
		db := openDB(t, driver, dsn)
		return client{asSession(sqlTransactor(db, level), sqlSession), inUse(db)}
	}
}

func viaSQLX(driver string) opener {
	return func(t *testing.T, dsn string, level sql.IsolationLevel) client {
		db := sqlx.NewDb(openDB(t, driver, dsn), driver)
		return client{asSession(sqlxTransactor(db, level), func(tx *sqlx.Tx) session { return sqlSession(tx.Tx) }), inUse(db.DB)}
	}
}

func viaPgx(t *testing.T, dsn string, level sql.IsolationLevel) client {
	pool, err := pgxpool.New(t.Context(), dsn+"&pool_max_conns=16")
	testutil.OK(t, err)
	t.Cleanup(pool.Close)
	levels := map[sql.IsolationLevel]pgx.TxIsoLevel{
		sql.LevelSerializable: pgx.Serializable, sql.LevelRepeatableRead: pgx.RepeatableRead, sql.LevelReadUncommitted: pgx.ReadUncommitted,
	}
	tx := asSession(pgxTransactor(pool, levels[level]), func(tx pgx.Tx) session {
		return session{
			exec: func(ctx context.Context, query string) error { _, err := tx.Exec(ctx, query); return err },
			scan: func(ctx context.Context, query string, n *int) error { return tx.QueryRow(ctx, query).Scan(n) },

			queryRow: tx.QueryRow,
		}
	})
	return client{tx, func() int { return int(pool.Stat().AcquiredConns()) }}
}

func openGORM(t *testing.T, driver string, pool *sql.DB) *gorm.DB {
	dialector := map[string]gorm.Dialector{
		"pgx":   postgres.New(postgres.Config{Conn: pool}),
		"mysql": mysql.New(mysql.Config{Conn: pool, SkipInitializeWithVersion: true}),
	}[driver]
	if dialector == nil {
		dialector = sqlite.New(sqlite.Config{Conn: pool})
	}
	db, err := gorm.Open(dialector, &gorm.Config{Logger: logger.Discard, DisableAutomaticPing: true, PrepareStmt: driver == "mysql"})
	testutil.OK(t, err)
	return db
}

func viaGORM(driver string) opener {
	return func(t *testing.T, dsn string, level sql.IsolationLevel) client {
		pool := openDB(t, driver, dsn)
		return client{asSession(gormTransactor(openGORM(t, driver, pool), level), func(tx *gorm.DB) session {
			return session{
				exec: func(_ context.Context, query string) error { return tx.Exec(query).Error },
				scan: func(_ context.Context, query string, n *int) error { return tx.Raw(query).Scan(n).Error },

				queryRow: func(ctx context.Context, query string, args ...any) pgx.Row {
					return gormQueryRow(tx, ctx, query, args...)
				},
			}
		}), inUse(pool)}
	}
}

//nolint:revive // the order of the parameters is NewLedger's
func gormQueryRow(tx *gorm.DB, ctx context.Context, query string, args ...any) *sql.Row {
	return tx.Statement.ConnPool.QueryRowContext(ctx, query, args...)
}

// docs/transactions.md shows the Transactors for pgx and GORM.

func sqlTransactor(db *sql.DB, level sql.IsolationLevel) retrysql.Transactor[*sql.Tx] {
	return retrysql.Tx(db.BeginTx, &sql.TxOptions{Isolation: level})
}

func sqlxTransactor(db *sqlx.DB, level sql.IsolationLevel) retrysql.Transactor[*sqlx.Tx] {
	return retrysql.Tx(db.BeginTxx, &sql.TxOptions{Isolation: level})
}

func pgxTransactor(pool *pgxpool.Pool, level pgx.TxIsoLevel) retrysql.Transactor[pgx.Tx] {
	return func(ctx context.Context, body func(pgx.Tx) error) error {
		return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: level}, body)
	}
}

func gormTransactor(db *gorm.DB, level sql.IsolationLevel) retrysql.Transactor[*gorm.DB] {
	return func(ctx context.Context, body func(*gorm.DB) error) error {
		pool, err := db.DB()
		if err != nil {
			return err
		}
		return retrysql.Tx(pool.BeginTx, &sql.TxOptions{Isolation: level})(ctx, func(tx *sql.Tx) error {
			inTx := db.WithContext(ctx)
			inTx.Statement.ConnPool = tx
			return body(inTx)
		})
	}
}
