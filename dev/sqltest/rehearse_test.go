package sqltest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/lib/pq"
	"gorm.io/gorm"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/dbserver"
	"github.com/retrykit/retrykit/internal/testutil/rehearsal"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retrysql"
	"github.com/retrykit/retrykit/retry/retrytest"
)

// A dsnConnector is for a driver that has no Connector of its own.
type dsnConnector struct {
	driver driver.Driver
	dsn    string
}

func (c dsnConnector) Connect(context.Context) (driver.Conn, error) { return c.driver.Open(c.dsn) }
func (c dsnConnector) Driver() driver.Driver                        { return c.driver }

func TestRehearsalOnPostgreSQL(t *testing.T) {
	t.Parallel()
	dsn := dbserver.PostgresDSN(dbserver.Postgres(t).Addr)
	config, err := pgx.ParseConfig(dsn)
	testutil.OK(t, err)
	rehearseAll(t, "pgx", books{stdlib.GetConnector(*config), retrysql.Postgres, "$1"})
	if testutil.IsLong() {
		connector, err := pq.NewConnector(dsn)
		testutil.OK(t, err)
		rehearseAll(t, "pq", books{connector, retrysql.Postgres, "$1"})
	}
}

func TestRehearsalOnMariaDB(t *testing.T) {
	t.Parallel()
	rehearseAll(t, "mysql", books{dsnConnector{mysql.MySQLDriver{}, dbserver.MariaDBDSN(dbserver.MariaDB(t).Addr)}, retrysql.MySQL, "?"})
}

func TestRehearsalOnSQLite(t *testing.T) {
	t.Parallel()
	for name, noSync := range map[string]string{"sqlite": "_pragma=synchronous(off)", "sqlite3": "_sync=off"} {
		db, err := sql.Open(name, "")
		testutil.OK(t, err)
		rehearseAll(t, name, books{dsnConnector{db.Driver(), "file:" + filepath.Join(t.TempDir(), "db") + "?" + noSync}, retrysql.SQLite, "?"})
	}
}

// books is a database with one table of payments.
type books struct {
	connector   driver.Connector
	dialect     retrysql.Dialect
	placeholder string
}

// open empties the tables, and returns the stage's pool.
func (b books) open(s *retrytest.Stage) *sql.DB {
	direct := sql.OpenDB(b.connector)
	defer direct.Close()
	for _, table := range []string{"payments", "retrykit_keys"} {
		if _, err := direct.Exec("DELETE FROM " + table); err != nil {
			panic(err)
		}
	}
	return s.DB(b.connector)
}

func (b books) insert() string { return "INSERT INTO payments (id) VALUES (" + b.placeholder + ")" }

// record adds a payment, and returns how many there are.
func (b books) record(ctx context.Context, tx *sql.Tx) (n int, err error) {
	if _, err := tx.ExecContext(ctx, b.insert(), rand.Text()); err != nil {
		return 0, err
	}
	return n, tx.QueryRowContext(ctx, "SELECT COUNT(*) FROM payments").Scan(&n)
}

// A txLoop is written by hand, with a switch for each bug.
type txLoop struct {
	books
	retriesAll, ignoresCommit, noRollback, keepsRows, sleeps, usesNil bool
	retriesStatement, noLimit                                         bool
}

func (l txLoop) pay(ctx context.Context, s *retrytest.Stage) (n int, err error) {
	db := l.open(s)
	for range 3 {
		if n, err = l.attempt(ctx, db); !retrysql.Conflict(err) && (err == nil || !l.retriesAll) {
			break
		}
		if l.sleeps {
			time.Sleep(time.Second)
		}
	}
	return n, err
}

func (l txLoop) attempt(ctx context.Context, db *sql.DB) (n int, err error) {
	if l.keepsRows {
		if _, err := db.QueryContext(ctx, "SELECT id FROM payments"); err != nil {
			return 0, err
		}
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	if !l.noRollback {
		defer func() { _ = tx.Rollback() }()
	}
	result, err := tx.ExecContext(ctx, l.insert(), rand.Text())
	for i := 0; err != nil && l.retriesStatement && (i < 3 || l.noLimit); i++ {
		if l.noLimit {
			time.Sleep(time.Hour)
		}
		result, err = tx.ExecContext(ctx, l.insert(), rand.Text())
	}
	if err != nil && !l.usesNil {
		return 0, err
	}
	changed, _ := result.RowsAffected()
	if err := tx.Commit(); err != nil && !l.ignoresCommit {
		return 0, err
	}
	return int(changed), nil
}

func rehearseAll(t *testing.T, name string, b books) {
	direct := sql.OpenDB(b.connector)
	for _, statement := range append(b.dialect.Schema(), "CREATE TABLE IF NOT EXISTS payments (id VARCHAR(40))") {
		_, err := direct.Exec(statement)
		testutil.OK(t, err)
	}
	testutil.OK(t, direct.Close())

	const insert = "INSERT payments: "
	for want, l := range map[string]txLoop{
		"COMMIT: lost: duplicate":     {retriesAll: true},
		"COMMIT: conflict: swallowed": {ignoresCommit: true},
		"COMMIT: cancel: context":     {sleeps: true},
		"SELECT payments: none: leak": {keepsRows: true},
		insert + "conflict: leak":     {noRollback: true},
		insert + "cut: panic":         {usesNil: true},
		insert + "cut: backoff":       {retriesStatement: true},
		insert + "cut: endless":       {retriesStatement: true, noLimit: true},
	} {
		l.books = b
		t.Run(name+"/"+want, func(t *testing.T) { rehearsal.Finds(t, l.pay, want) })
	}
	t.Run(name+"/the correct twin", func(t *testing.T) { rehearsal.Clean(t, txLoop{books: b}.pay) })

	t.Run(name+"/a body that POSTs", func(t *testing.T) {
		posting := func(key string, transport func(http.RoundTripper) http.RoundTripper) func(context.Context, *retrytest.Stage) (int, error) {
			return func(ctx context.Context, s *retrytest.Stage) (int, error) {
				client := s.Client(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
				client.Transport = transport(client.Transport)
				return retrysql.DoValue(ctx, retry.Policy{}, retrysql.Tx(b.open(s).BeginTx, nil), func(ctx context.Context, tx *sql.Tx) (int, error) {
					req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://mail.test/emails", nil)
					req.Header.Set("Idempotency-Key", key)
					resp, err := client.Do(req)
					if err != nil {
						return 0, retry.Permanent(err)
					}
					if err := errors.Join(resp.Body.Close(), retryhttp.CheckStatus(resp)); err != nil {
						return 0, err
					}
					return b.record(ctx, tx)
				})
			}
		}
		plain := func(base http.RoundTripper) http.RoundTripper { return base }
		rehearsal.Finds(t, posting("", plain), "COMMIT: conflict: duplicate")
		rehearsal.Clean(t, posting("key", plain))
		rehearsal.Clean(t, posting("", func(base http.RoundTripper) http.RoundTripper { return &retryhttp.Transport{Base: base} }))
	})
	t.Run(name+"/retrysql", func(t *testing.T) {
		rehearsal.Clean(t, func(ctx context.Context, s *retrytest.Stage) (int, error) {
			db := b.open(s)
			tx := retrysql.Tx(db.BeginTx, nil)
			if _, err := retrysql.DoValue(ctx, retry.Policy{}, tx, b.record); err != nil {
				return 0, err
			}
			ledger := retrysql.NewLedger(b.dialect, time.Hour, tx, (*sql.Tx).QueryRowContext)
			return retrysql.Once(ctx, retry.Policy{}, ledger, retrysql.Key{Owner: "ada", Operation: "pay", ID: rand.Text()}, b.record)
		})
	})
	t.Run(name+"/a write outside a transaction", func(t *testing.T) {
		rehearsal.Finds(t, func(ctx context.Context, s *retrytest.Stage) (int, error) {
			prepared, err := b.open(s).PrepareContext(ctx, b.insert())
			if err != nil {
				return 0, err
			}
			defer prepared.Close()
			return 0, retry.Run(ctx, retry.Policy{}, func(ctx context.Context) error {
				_, err := prepared.ExecContext(ctx, "a")
				return err
			})
		}, insert+"lost: duplicate")
	})
}

func rehearseRecipes(t *testing.T, e *env) {
	config, err := pgx.ParseConfig(e.directDSN())
	testutil.OK(t, err)
	b := books{connector: stdlib.GetConnector(*config)}
	e.exec(t, append(retrysql.Postgres.Schema(), "CREATE TABLE payments (id TEXT)")...)
	reset := func(s *retrytest.Stage) *sql.DB {
		direct := sql.OpenDB(b.connector)
		defer direct.Close()
		_, err := direct.Exec("UPDATE accounts SET balance = 1000; DELETE FROM ledger")
		testutil.Equal(t, "the error of putting the data back", err, nil)
		return b.open(s)
	}
	rehearsal.Clean(t, func(ctx context.Context, s *retrytest.Stage) (int, error) { return withdraw(ctx, reset(s), 0, 10) })
	rehearsal.Clean(t, func(ctx context.Context, s *retrytest.Stage) (bool, error) {
		ledger := retrysql.NewLedger(retrysql.Postgres, time.Hour, retrysql.Tx(reset(s).BeginTx, nil), (*sql.Tx).QueryRowContext)
		_, redeliver, err := consume(ctx, ledger, Message{Key: "1"})
		return redeliver, err
	})
	rehearsal.Clean(t, func(ctx context.Context, s *retrytest.Stage) (int, error) {
		return retrysql.DoValue(ctx, retry.Policy{}, gormTransactor(openGORM(t, "pgx", reset(s)), 0), func(_ context.Context, tx *gorm.DB) (left int, _ error) {
			err := tx.Raw("UPDATE accounts SET balance = balance - 1 WHERE id = 0 RETURNING balance").Scan(&left).Error
			return left, err
		})
	})
}
