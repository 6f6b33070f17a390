package sqltest

import (
	"context"
	"database/sql"
	"io"
	"log"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/dbserver"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// A scenario is run once for each client of each database that lists it.
type scenario struct {
	name string
	run  func(*testing.T, *env)
}

var (
	everywhere = []scenario{
		{"each attempt is a new transaction, and nothing is held in between", freshTransactions},
		{"a panic rolls back and holds nothing", panicRollsBack},
		{"an ended context rolls back", endedContextRollsBack},
		{"an EOF of fn's own is not retried", ownEOF},
		{"retrytest.Twice shows a side effect, and commits once", twice},
		{"retrytest.LoseCommit leaves the write in place", loseCommit},
		{"a unique violation is the driver's own error", uniqueViolation},
		{"a stale snapshot is retried", staleSnapshot},
		{"a lock that is not granted is retried", lockNotGranted},
		{"Rules and Budget limit real conflicts", rulesAndBudget},
		{"transfers under the default policy", transfersWithBackoff},
		{"transfers with no backoff", transfersWithoutBackoff},
	}
	onServers = []scenario{
		{"a deadlock is retried", deadlock},
		{"a swallowed error", swallowedError},
		{"an attempt that times out in a statement is retried", attemptTimesOut},
		{"a connection cut inside fn is retried", cutInsideFn},
		{"a COMMIT without an answer is never repeated", lostCommit},
		{"a stalled ROLLBACK does not outlast the context", stalledRollback},
		{"a connection cut at login is retried", cutAtLogin},
		{"calls recover from a restart", restartUnderLoad},
	}
	deferredConstraint = scenario{"a constraint that fails at COMMIT has a known outcome", constraintAtCommit}
)

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	db := database{
		server: dbserver.Postgres(t), dsn: dbserver.PostgresDSN, driver: "pgx", dialect: retrysql.Postgres,
		shortLockWait: []string{"SET LOCAL lock_timeout = '10ms'"},
	}
	scenarios := slices.Concat(everywhere, onServers, onceOnServers, []scenario{
		deferredConstraint,
		{"a serialization failure at COMMIT is retried", writeSkew},
		{"an unknown error at COMMIT is an unknown outcome", strangeErrorAtCommit},
		{"a session that the server ends is retried", terminatedSession},
		{"a server that is full is retried", fullPostgres},
		{"a refused login overrules an address that is down", refusalBesideDialError},
	})
	db.test(t, "guide", viaSQL("pgx"), []scenario{
		{"a typed result", typedResult}, {"each client's own type of transaction makes a ledger", ledgerOfEachClient},
		{"a consumer applies each message once", consumer}, {"the recipes rehearse clean", rehearseRecipes},
		{"a Transactor can vouch for a code at COMMIT", vouchedCode}, {"a pool is reset after a failover", failover},
	})
	db.test(t, "ledger", viaPgx, slices.Concat(ledgerScenarios, []scenario{
		{"other keys do not conflict under SERIALIZABLE", otherKeysDoNotConflict},
		{"a key that is purged between its claim and its read", purgedBeforeTheRead},
		{"a transaction that fn ends loses its claim", rollbackInsideFn},
		{"a COMMIT inside fn leaves a key with no result", commitInsideFn},
		{"the statements of a new key and of a replay", statementCounts},
		{"a deadlock in an inner loop starts a new transaction", deadlockInAnInnerLoop},
		{"so does a serialization failure", serializationFailureInAnInnerLoop},
		{"a transaction inside a body retries its own conflicts", nestedTransactionRetriesItself},
		{"a body is not repeated once a transaction inside it has committed", helpersCommitIsNotRepeated},
		{"an inner loop keeps the violation that ended the transaction", violationInAnInnerLoop},
		{"Once inside Once", onceInsideOnce},
		{"a Transactor can lock a table before the claim", lockBeforeTheClaim},
		{"any connection's settings will do", connectionSettings},
	}))
	atCommit := []scenario{{"Once: a standby that is away", absentStandby}, {"Once: a trigger refuses the COMMIT", triggerAtCommit}}
	db.test(t, "pgx", viaPgx, atCommit)
	db.test(t, "pq", viaSQL("postgres"), append(atCommit, scenario{"a COPY that is cut is retried", cutCopy}))
	db.test(t, "pgx", viaPgx, scenarios)
	db.test(t, "pgx through database-sql", viaSQL("pgx"), scenarios)
	db.test(t, "GORM", viaGORM("pgx"), scenarios)
	db.waitsForCommit = true
	db.test(t, "pq", viaSQL("postgres"), scenarios)
	db.test(t, "sqlx", viaSQLX("postgres"), scenarios)
}

func TestPgBouncer(t *testing.T) {
	t.Parallel()
	postgres := dbserver.Postgres(t)
	db := database{
		server: dbserver.PgBouncer(t, postgres.Addr), driver: "pgx", dialect: retrysql.Postgres,
		// In transaction mode, a prepared statement does not follow its client.
		dsn:           func(addr string) string { return dbserver.PostgresDSN(addr) + "&default_query_exec_mode=exec" },
		shortLockWait: []string{"SET LOCAL lock_timeout = '10ms'"},
	}
	scenarios := slices.Concat(everywhere, onServers, onceOnServers, []scenario{
		deferredConstraint,
		{"a serialization failure at COMMIT is retried", writeSkew},
		{"PgBouncer's own troubles", func(t *testing.T, e *env) { bouncerTroubles(t, e, postgres.Addr) }},
	})
	db.test(t, "pgx", viaPgx, scenarios)
	db.test(t, "GORM", viaGORM("pgx"), onceOnServers)
	db.dsn, db.driver, db.waitsForCommit = dbserver.PostgresDSN, "postgres", true
	db.test(t, "pq", viaSQL("postgres"), scenarios)
	db.test(t, "sqlx", viaSQLX("postgres"), onceOnServers)
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	testMySQLProtocol(t, database{
		server:          dbserver.MariaDB(t),
		shortLockWait:   []string{"SET innodb_lock_wait_timeout = 0"},
		strictSnapshots: []string{"SET innodb_snapshot_isolation = ON"},
	})
}

func TestMySQL(t *testing.T) {
	t.Parallel()
	db := testMySQLProtocol(t, database{
		server:        dbserver.MySQL(t, "--skip-log-bin"),
		shortLockWait: []string{"SET innodb_lock_wait_timeout = 1"}, // its least
		losesUpdates:  true,
	})
	db.test(t, "mysql", viaSQL("mysql"), []scenario{{"a server that is full is retried", fullMySQL}})
}

func init() { _ = mysql.SetLogger(log.New(io.Discard, "", 0)) }

func testMySQLProtocol(t *testing.T, db database) database {
	db.dsn, db.driver, db.keepsPartialWork, db.waitsForCommit = dbserver.MariaDBDSN, "mysql", true, true
	db.dialect = retrysql.MySQL
	db.test(t, "mysql", viaSQL("mysql"), slices.Concat(everywhere, onServers, onceOnServers, ledgerScenarios, []scenario{
		{"a deadlock in an inner loop starts a new transaction", deadlockInAnInnerLoop},
		{"Once inside Once", onceInsideOnce},
		{"Purge holds up no payment", purgeBesideASlowPayment},
		{"Purge works under sql_safe_updates", purgeUnderSafeUpdates},
		{"any connection's settings will do", connectionSettings},
		{"DDL inside fn commits the claim by itself", ddlInsideFn},
		{"a transaction that fn ends loses its claim", rollbackInsideFn},
	}))
	db.test(t, "sqlx", viaSQLX("mysql"), onceOnServers)
	db.test(t, "GORM", viaGORM("mysql"), append(slices.Clip(onceOnServers), scenario{"a stalled ROLLBACK", stalledRollback}))

	db.dsn = func(addr string) string { return dbserver.MariaDBDSN(addr) + "?readTimeout=" + patience.String() }
	db.waitsForCommit = false
	db.test(t, "mysql with readTimeout", viaSQL("mysql"), []scenario{{"a COMMIT without an answer is never repeated", lostCommit}})
	return db
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	// With no busy timeout, every contended lock is a BUSY that is ours to retry.
	for driver, options := range map[string]string{
		"sqlite":  "?_pragma=busy_timeout(0)&_pragma=foreign_keys(1)&_pragma=synchronous(0)",
		"sqlite3": "?_busy_timeout=0&_foreign_keys=1&_sync=0",
	} {
		inNewFile := func(journal string) database {
			dsn := "file:" + filepath.Join(t.TempDir(), "db") + options
			_, err := openDB(t, driver, dsn).Exec("PRAGMA journal_mode = " + journal)
			testutil.OK(t, err)
			return database{driver: driver, dialect: retrysql.SQLite, dsn: func(string) string { return dsn }}
		}
		inNewFile("WAL").test(t, driver, viaSQL(driver), slices.Concat(everywhere, onceEverywhere, ledgerScenarios, resultScenarios, []scenario{
			deferredConstraint,
			{"BUSY at BEGIN is retried", busyAtBegin},
			{"plain LOCKED is not retried", tableLocked},
		}))
		inNewFile("WAL").test(t, driver+" through sqlx", viaSQLX(driver), onceEverywhere)
		inNewFile("WAL").test(t, driver+" through GORM", viaGORM(driver), onceEverywhere)
		inNewFile("DELETE").test(t, driver+" without WAL", viaSQL(driver), []scenario{{"BUSY at COMMIT is retried", busyAtCommit}})
	}
}

type database struct {
	server *dbserver.Server // nil for SQLite
	dsn    func(addr string) string
	driver string // for the pool that sets up, interferes and checks

	dialect retrysql.Dialect

	shortLockWait    []string // makes a transaction give up on a lock soon
	strictSnapshots  []string // makes it refuse to write a row that has changed since it began
	losesUpdates     bool     // it has no such setting, so only Serializable keeps a read from going stale
	keepsPartialWork bool     // a failed statement does not fail the transaction
	waitsForCommit   bool     // the driver waits for COMMIT's reply even after ctx has ended
}

// env is a database with fresh tables, and one client of it.
type env struct {
	database
	client
	open  opener
	other *sql.DB
}

const (
	accounts       = 4
	openingBalance = 1000
)

func (db database) test(t *testing.T, name string, open opener, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(name+"/"+s.name, func(t *testing.T) {
			e := &env{database: db, open: open, other: openDB(t, db.driver, db.directDSN())}
			e.client = open(t, db.directDSN(), sql.LevelRepeatableRead)
			e.exec(t, "DROP TABLE IF EXISTS child", "DROP TABLE IF EXISTS accounts", "DROP TABLE IF EXISTS ledger", "DROP TABLE IF EXISTS retrykit_keys",
				"CREATE TABLE accounts (id INT PRIMARY KEY, balance INT NOT NULL)",
				"CREATE TABLE ledger (id INT NOT NULL)", // has no key, so a double write would show
				"INSERT INTO accounts VALUES (0, 1000), (1, 1000), (2, 1000), (3, 1000)")
			s.run(t, e)
		})
	}
}

func (db database) directDSN() string {
	if db.server == nil {
		return db.dsn("")
	}
	return db.dsn(db.server.Addr)
}

func (e *env) exec(t *testing.T, queries ...string) {
	t.Helper()
	for _, query := range queries {
		// SQLite may still be locked by an earlier scenario, whose rollback database/sql makes in the background.
		testutil.OK(t, retry.Run(t.Context(), retry.Policy{If: retrysql.Conflict}, func(ctx context.Context) error {
			_, err := e.other.ExecContext(ctx, query)
			return err
		}))
	}
}

func (e *env) number(t *testing.T, query string) (n int) {
	t.Helper()
	testutil.OK(t, e.other.QueryRow(query).Scan(&n))
	return n
}

// begin starts a rival transaction, and runs queries in it.
func (e *env) begin(t *testing.T, level sql.IsolationLevel, queries ...string) *sql.Tx {
	t.Helper()
	tx, err := e.other.BeginTx(t.Context(), &sql.TxOptions{Isolation: level})
	testutil.OK(t, err)
	testutil.OK(t, sqlSession(tx).run(t.Context(), queries...))
	return tx
}

const (
	write       = "INSERT INTO ledger VALUES (1)"
	countWrites = "SELECT COUNT(*) FROM ledger"
	deposit     = "UPDATE accounts SET balance = balance + 1 WHERE id = 0"
	balance     = "SELECT balance FROM accounts WHERE id = 0"
)

// try runs fn through retrysql, and returns what fn returned in each attempt.
func (c client) try(ctx context.Context, p retry.Policy, fn func(ctx context.Context, s session, attempt int) error) (fromFn []error, err error) {
	err = retrysql.Run(ctx, p, c.tx, func(ctx context.Context, s session) error {
		fromFn = append(fromFn, fn(ctx, s, len(fromFn)+1))
		return fromFn[len(fromFn)-1]
	})
	return fromFn, err
}

// running returns an fn that runs the same queries in each attempt.
func running(queries ...string) func(context.Context, session, int) error {
	return func(ctx context.Context, s session, _ int) error { return s.run(ctx, queries...) }
}
