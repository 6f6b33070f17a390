package retrysql

import (
	"database/sql/driver"
	"strings"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/retry"
)

// Conflict reports whether the database turned a transaction down because of
// another one, so that running it again is safe and may succeed:
//
//	PostgreSQL, CockroachDB  40001, 40P01, 55P03
//	MySQL, MariaDB           1213, 1205, 1020
//	SQLite                   BUSY and its extended codes
//
// It is false for an error that it does not know, and for [retry.ErrOutcomeUnknown].
func Conflict(err error) bool { return conflict(err) }

// Transient reports whether err is a [Conflict], a timeout, or a connection
// that was lost or could not be made. It is false for [retry.ErrOutcomeUnknown].
//
// It is safe only inside [DoValue] and [Run], which know whether COMMIT was
// sent. Anywhere else, a lost connection may hide a write that was applied.
func Transient(err error) bool { return transient(err) }

var conflict = adapter.Known(
	// Not all of class 40: 40003 is an unknown outcome.
	retry.Code(stateError.SQLState,
		"40001", // serialization_failure
		"40P01", // deadlock_detected
		"55P03", // lock_not_available
	),
	retry.Code(mysqlNumber,
		1213, // ER_LOCK_DEADLOCK
		1205, // ER_LOCK_WAIT_TIMEOUT
		1020, // ER_CHECKREAD
	),
	retry.Code(sqlitePrimaryCode, 5), // SQLITE_BUSY
)

var transient = adapter.Known(
	conflict,
	adapter.NetworkFault,
	retry.Is(driver.ErrBadConn),
	adapter.Message(
		"conn closed",        // pgconn.ErrConnClosed
		"invalid connection", // mysql.ErrInvalidConn
	),
	retry.Code(stateError.SQLState,
		"08000", "08001", "08003", "08004", "08006", // connection_exception
		"57P01", // admin_shutdown
		"57P02", // crash_shutdown
		"57P03", // cannot_connect_now
		"57P05", // idle_session_timeout
		"25P03", // idle_in_transaction_session_timeout
	),
	retry.Code(mysqlNumber,
		1053, // ER_SERVER_SHUTDOWN
		1927, // ER_CONNECTION_KILLED
		2006, // CR_SERVER_GONE_ERROR, as a proxy relays it
		2013, // CR_SERVER_LOST, likewise
	),
)

// provesRollback matches the errors of COMMIT that show that nothing was applied.
var provesRollback = adapter.Known(
	conflict,
	retry.Where(func(e stateError) bool { return strings.HasPrefix(e.SQLState(), integrityClass) }),
	retry.Where(func(e error) bool { return strings.HasPrefix(mysqlState(e), integrityClass) }),
	retry.Code(sqlitePrimaryCode, 19), // SQLITE_CONSTRAINT
	adapter.Message(
		"commit unexpectedly resulted in rollback",                 // pgx.ErrTxCommitRollback
		"pq: could not complete operation in a failed transaction", // pq.ErrInFailedTransaction
	),
)

const integrityClass = "23"
