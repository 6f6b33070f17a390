package main

import (
	"context"
	"database/sql"
	"errors"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	_ "modernc.org/sqlite"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// A database is one pool, as retrysql and River each see it.
type database struct {
	*sql.DB
	dialect retrysql.Dialect
	driver  riverdriver.Driver[*sql.Tx]
}

func openPostgres(dsn string) (database, error) {
	db, err := sql.Open("pgx", dsn)
	if err != nil {
		return database{}, err
	}
	db.SetMaxIdleConns(20)
	return database{db, retrysql.Postgres, riverdatabasesql.New(db)}, nil
}

func openSQLite(file string) (database, error) {
	db, err := sql.Open("sqlite", file+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)")
	if err != nil {
		return database{}, err
	}
	db.SetMaxOpenConns(1) // as River advises
	return database{db, retrysql.SQLite, riversqlite.New(db)}, nil
}

// newShop returns a shop whose jobs run once s.jobs has been started.
func newShop(db database, provider string, policy retry.Policy) (*shop, error) {
	ledger := retrysql.NewLedger(db.dialect, 72*time.Hour, retrysql.Tx(db.BeginTx, nil), (*sql.Tx).QueryRowContext)
	s := &shop{db: db.DB, ledger: ledger}
	workers := river.NewWorkers()
	river.AddWorker(workers, s.chargeWorker(provider, policy))
	jobs, err := river.NewClient(db.driver, &river.Config{
		Workers:    workers,
		Queues:     map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 50}},
		JobTimeout: 10 * time.Second,

		// How long a killed worker's job waits. River's default is an hour.
		RescueStuckJobsAfter: 15 * time.Second,
	})
	s.jobs = jobs
	return s, err
}

// migrate creates the tables that are missing. Run it from one process at a time.
func (s *shop) migrate(ctx context.Context) error {
	migrator, err := rivermigrate.New(s.jobs.Driver(), nil)
	if err != nil {
		return err
	}
	_, riverErr := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	_, ordersErr := s.db.ExecContext(ctx,
		"CREATE TABLE IF NOT EXISTS shop_orders (id TEXT PRIMARY KEY, item TEXT NOT NULL, cents BIGINT NOT NULL, status TEXT NOT NULL)")
	return errors.Join(riverErr, ordersErr, s.ledger.Create(ctx))
}
