// Package retrysql retries database transactions. Every attempt is a new
// transaction, and one that may have committed is never run again.
//
//	tx := retrysql.Tx(db.BeginTx, &sql.TxOptions{Isolation: sql.LevelSerializable})
//	balance, err := retrysql.DoValue(ctx, retry.Policy{}, tx, withdraw)
//
// It imports no driver. It knows the errors of PostgreSQL and CockroachDB (pgx,
// lib/pq), of MySQL, MariaDB and TiDB (go-sql-driver/mysql), and of SQLite
// (modernc.org/sqlite v1.46.1 or later, mattn/go-sqlite3). The errors that [Conflict] and
// [Transient] recognise may be corrected in later releases.
//
// # Defaults
//
// Zero fields of the policy take these values: 30 attempts (unless MaxElapsed
// is set), [Transient] as If, and [retry.Exponential] from 10 ms. A non-nil If
// replaces Transient; to add to it, use [retry.Any].
//
// # When COMMIT fails
//
// If the connection breaks or the context ends during COMMIT, nobody can tell
// whether the transaction was applied. The error then matches
// [retry.ErrOutcomeUnknown], and no loop retries it, whatever its policy says.
//
// [Once] finds out what happened. It commits a key and the result together with the
// work, so the work can be sent any number of times and is applied once.
package retrysql
