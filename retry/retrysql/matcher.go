package retrysql

import (
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"slices"
	"strings"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/retry"
)

// Conflict reports whether the database turned a transaction down because of
// another one, so that running it again is safe and may succeed:
//
//	PostgreSQL, CockroachDB  40001, 40P01, 55P03
//	MySQL, MariaDB           1213, 1205, 1020, 3572
//	Group Replication        3101, and 1180 with "Got error 149"
//	TiDB                     9007, 8002, 8005, 8022, 8028
//	SQLite                   BUSY and its extended codes, but not LOCKED
//
// It is false for an error that it does not know, and for [retry.ErrOutcomeUnknown].
func Conflict(err error) bool { return conflict(err) }

// Transient reports whether err is a [Conflict], a timeout, a connection that was
// lost or could not be made, or a server that is full or restarting:
//
//	PostgreSQL      08000, 08001, 08003, 08004, 08006, 25P03, 53300, 57P01 to 57P03, 57P05
//	PgBouncer       08P01, if its message says one of those things
//	MySQL, MariaDB  1040, 1053, 1135, 1158 to 1161, 1203, 1637, 1927, 2006, 2013, 4031,
//	                and 1226 for max_user_connections
//	TiDB            8027, 9001 to 9003, 9005
//
// If one address of a database is down and another refuses the login, the
// refusal decides, and Transient is false. It is false too for a statement that
// was too slow, for a full disk and for [retry.ErrOutcomeUnknown]. [io.EOF] is a
// lost connection, except where the body of a transaction returns it and can still be rolled back.
//
// It is safe only inside [DoValue], [Run] and [Once], which know whether COMMIT was
// sent. Anywhere else, a lost connection may hide a write that was applied.
func Transient(err error) bool { return transient(err) }

var conflict = adapter.Known(hasConflictCode)

var hasConflictCode = retry.Any(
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
		3572, // ER_LOCK_NOWAIT
		3101, // ER_TRANSACTION_ROLLBACK_DURING_COMMIT
		9007, // TiDB: a write conflict in TiKV
		8005, // TiDB: a write conflict in TiDB
		8002, // TiDB: a conflict after SELECT FOR UPDATE
		8022, // TiDB: the commit failed, and was rolled back
		8028, // TiDB: the schema changed under the transaction
	),
	mysqlSays(1180, "Got error 149 "), // ER_ERROR_DURING_COMMIT, of HA_ERR_LOCK_DEADLOCK
	retry.Code(sqlitePrimaryCode, 5),  // SQLITE_BUSY
)

// saysTransactionEnded matches the errors of a statement in a transaction that an earlier failure has ended.
var saysTransactionEnded = retry.Any(
	retry.Code(stateError.SQLState, "25P02"), // in_failed_sql_transaction
	retry.Is(sql.ErrTxDone),
	adapter.Message("tx is closed"), // pgx.ErrTxClosed
)

var transient = adapter.Known(conflict, unavailable, retry.All(unreachable, retry.Not(refused)))

var unreachable = retry.Any(
	retry.All(adapter.NetworkFault, retry.Not(retry.As[fromBody]())),
	retry.Is(driver.ErrBadConn),
	adapter.Message(
		"conn closed",        // pgconn.ErrConnClosed
		"invalid connection", // mysql.ErrInvalidConn
	),
)

// unavailable matches a server's own word that it cannot serve us just now.
var unavailable = retry.Any(
	retry.Code(stateError.SQLState,
		"08000", "08001", "08003", "08004", "08006", // connection_exception
		"53300", // too_many_connections
		"57P01", // admin_shutdown
		"57P02", // crash_shutdown
		"57P03", // cannot_connect_now
		"57P05", // idle_session_timeout
		"25P03", // idle_in_transaction_session_timeout
	),
	retry.All(retry.Not(bouncerRefused), bouncerSays(
		"server conn crashed?", "server connection closed", "server shutting down", "database removed",
		"database configuration changed", "pause mode", "suspend_timeout",
		"no more connections allowed", "client connections exceeded", "query_wait_timeout",
		"client_idle_timeout", "client_login_timeout", "idle transaction timeout",
		"server login has been failing", "cannot connect", "connect failed", "connect timeout", "server DNS lookup failed",
	)),
	retry.Code(mysqlNumber,
		1040,                   // ER_CON_COUNT_ERROR
		1203,                   // ER_TOO_MANY_USER_CONNECTIONS
		1135,                   // ER_CANT_CREATE_THREAD
		1637,                   // ER_TOO_MANY_CONCURRENT_TRXS
		1053,                   // ER_SERVER_SHUTDOWN
		1158, 1159, 1160, 1161, // ER_NET_READ_ERROR to ER_NET_WRITE_INTERRUPTED
		1927,                   // ER_CONNECTION_KILLED
		4031,                   // ER_CLIENT_INTERACTION_TIMEOUT
		2006,                   // CR_SERVER_GONE_ERROR, as a proxy relays it
		2013,                   // CR_SERVER_LOST, likewise
		8027,                   // TiDB: its copy of the schema is out of date
		9001, 9002, 9003, 9005, // TiDB: PD or TiKV is slow, busy or unavailable
	),
	mysqlSays(1226, "max_user_connections"), // ER_USER_LIMIT_REACHED, whose other limits last an hour
)

// refused matches a refusal to let us in, which no wait cures.
var refused = retry.Any(
	retry.Code(stateError.SQLState,
		"28000", // invalid_authorization_specification
		"28P01", // invalid_password
		"3D000", // invalid_catalog_name
		"42501", // insufficient_privilege
	),
	bouncerRefused,
	retry.Code(mysqlNumber,
		1044, // ER_DBACCESS_DENIED_ERROR
		1045, // ER_ACCESS_DENIED_ERROR
		1049, // ER_BAD_DB_ERROR
		1130, // ER_HOST_NOT_PRIVILEGED
		1698, // ER_ACCESS_DENIED_NO_PASSWORD_ERROR
	),
	retry.As[x509.UnknownAuthorityError](), retry.As[x509.HostnameError](), retry.As[x509.CertificateInvalidError](),
)

var bouncerRefused = bouncerSays(
	"authentication failed", "no such user", "no such database", "login rejected", "wrong password type",
)

// bouncerSays matches by message, since PgBouncer sends 08P01 for all its own
// troubles, and PostgreSQL sends it for a client's mistakes.
func bouncerSays(phrases ...string) retry.Matcher {
	return retry.Where(func(e stateError) bool {
		says := func(phrase string) bool { return strings.Contains(e.Error(), phrase) }
		return e.SQLState() == "08P01" && slices.ContainsFunc(phrases, says)
	})
}

func mysqlSays(number uint64, phrase string) retry.Matcher {
	return retry.Where(func(e error) bool { return mysqlNumber(e) == number && strings.Contains(e.Error(), phrase) })
}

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

// isVerdict matches an error of COMMIT that is the database's own refusal, such as
// a deferred trigger's, and so would come again.
var isVerdict = retry.All(retry.Not(transient), retry.Where(func(e stateError) bool {
	return !slices.ContainsFunc(troubleClasses, func(class string) bool { return strings.HasPrefix(e.SQLState(), class) })
}))

// troubleClasses are the SQLSTATE classes that say nothing of the transaction's
// work: connection, rollback, resources, operator, system and internal.
var troubleClasses = []string{"08", "40", "53", "57", "58", "XX"}

const integrityClass = "23"
