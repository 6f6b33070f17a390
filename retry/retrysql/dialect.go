package retrysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/retrykit/retrykit/retry"
)

// Dialect says which database a [Ledger] is in.
type Dialect int

// The dialects.
const (
	Postgres Dialect = iota + 1
	MySQL            // 8.0 or later, and MariaDB 10.6 or later
	SQLite           // 3.35 or later
)

// Schema returns the statements that [Ledger.Create] runs, for a migration tool.
// It returns nil for an unknown dialect.
func (d Dialect) Schema() []string { return slices.Clone(dialects[d].schema) }

// statements are a ledger's SQL in one dialect. A keep is in milliseconds. The
// table that they describe is a stored format.
type statements struct {
	schema []string

	// Bytes travel as base64 where a connection's settings could change them: MySQL
	// converts parameters to the connection's character set, and PostgreSQL has two
	// formats for a bytea, of which pgx reads one.
	takesBase64, readsBase64 bool

	// claim takes the key, the request, the claim and the keep. It waits for a
	// transaction that holds the key. If it gives a row, the key is ours, and the row
	// says whether there are synchronous standbys. If not, read says whose it is.
	claim string

	// read takes the key, and gives the request, the claim and the result. It must
	// see the row that claim ran into. PostgreSQL's also says whether there are
	// synchronous standbys, and lock, which takes the key, makes COMMIT wait for them.
	read, lock string

	// store takes the result, the keep, the key, the request and the claim. It gives
	// true if the claim still stood. If it gives no row, stored says so, which takes
	// the key and the claim.
	store, stored string

	// purge deletes up to purgeRows expired rows, and gives their count. If it gives
	// no row, purged gives the count.
	purge, purged string
}

const (
	purgeRows = 1000

	probe = "SELECT 1 FROM retrykit_keys WHERE 1 = 0"

	createIndex = "CREATE INDEX IF NOT EXISTS retrykit_keys_expires_at ON retrykit_keys (expires_at)"

	hasStandbys = "coalesce(current_setting('synchronous_standby_names', true), '') <> ''"

	mysqlBytes = "FROM_BASE64(CONVERT(? USING ascii))"

	sqliteNow = "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)"
)

var purgeLimit = fmt.Sprint(" LIMIT ", purgeRows)

var dialects = map[Dialect]statements{
	Postgres: {
		schema: []string{`CREATE TABLE IF NOT EXISTS retrykit_keys (
	key_digest     BYTEA PRIMARY KEY,
	request_digest BYTEA NOT NULL,
	claim          BYTEA NOT NULL,
	result         BYTEA,
	expires_at     TIMESTAMPTZ NOT NULL
)`, createIndex},
		claim: `INSERT INTO retrykit_keys (key_digest, request_digest, claim, expires_at)
			VALUES ($1, $2, $3, clock_timestamp() + $4::bigint * interval '1 millisecond')
			ON CONFLICT (key_digest) DO NOTHING RETURNING ` + hasStandbys,
		readsBase64: true,
		read: `SELECT encode(request_digest, 'base64'), encode(claim, 'base64'), encode(result, 'base64'), ` +
			hasStandbys + ` FROM retrykit_keys WHERE key_digest = $1`,
		lock: "SELECT true FROM retrykit_keys WHERE key_digest = $1 FOR KEY SHARE",
		// An UPDATE would read the table, and so under SERIALIZABLE conflict with other keys.
		store: `INSERT INTO retrykit_keys AS k (key_digest, request_digest, claim, expires_at)
			VALUES ($3, $4, $5, clock_timestamp() + $2::bigint * interval '1 millisecond')
			ON CONFLICT (key_digest) DO UPDATE SET result = $1, expires_at = excluded.expires_at
			WHERE k.claim = excluded.claim RETURNING k.result IS NOT NULL`,
		stored: "SELECT true FROM retrykit_keys WHERE key_digest = $1 AND claim = $2",
		purge: `WITH deleted AS (DELETE FROM retrykit_keys WHERE key_digest = ANY (ARRAY(
			SELECT key_digest FROM retrykit_keys WHERE expires_at < now()
			ORDER BY expires_at` + purgeLimit + ` FOR UPDATE SKIP LOCKED
			)) RETURNING 1) SELECT count(*) FROM deleted`,
	},
	MySQL: {
		schema: []string{`CREATE TABLE IF NOT EXISTS retrykit_keys (
	key_digest     BINARY(32) PRIMARY KEY,
	request_digest BINARY(32) NOT NULL,
	claim          BINARY(16) NOT NULL,
	result         MEDIUMBLOB,
	expires_at     DATETIME(6) NOT NULL,
	INDEX retrykit_keys_expires_at (expires_at)
) ENGINE = InnoDB`},
		takesBase64: true,
		claim: `INSERT INTO retrykit_keys (key_digest, request_digest, claim, expires_at)
			VALUES (` + mysqlBytes + `, ` + mysqlBytes + `, ` + mysqlBytes + `,
			UTC_TIMESTAMP(6) + INTERVAL ? * 1000 MICROSECOND)
			ON DUPLICATE KEY UPDATE key_digest = key_digest`,
		// Under REPEATABLE READ, a plain SELECT could miss a row that was committed during the wait.
		read: "SELECT request_digest, claim, result FROM retrykit_keys WHERE key_digest = " + mysqlBytes + " FOR UPDATE",
		store: `UPDATE retrykit_keys SET result = ` + mysqlBytes + `,
			expires_at = UTC_TIMESTAMP(6) + INTERVAL ? * 1000 MICROSECOND
			WHERE key_digest = ` + mysqlBytes + ` AND request_digest = ` + mysqlBytes + ` AND claim = ` + mysqlBytes,
		stored: "SELECT true FROM retrykit_keys WHERE key_digest = " + mysqlBytes + " AND claim = " + mysqlBytes,
		// Left to itself, the optimizer scans and locks the whole table when much of it has expired.
		// Under sql_safe_updates, neither server sees that this DELETE goes by a key. Each skips the other's comment.
		purge: `/*M! SET STATEMENT sql_safe_updates = 0 FOR */ DELETE /*+ SET_VAR(sql_safe_updates = 0) */ k FROM (
			SELECT key_digest FROM retrykit_keys FORCE INDEX (retrykit_keys_expires_at)
			WHERE expires_at < UTC_TIMESTAMP(6) ORDER BY expires_at` + purgeLimit + ` FOR UPDATE SKIP LOCKED
			) AS expired STRAIGHT_JOIN retrykit_keys AS k FORCE INDEX (PRIMARY) ON k.key_digest = expired.key_digest`,
		purged: "SELECT ROW_COUNT()",
	},
	SQLite: {
		schema: []string{`CREATE TABLE IF NOT EXISTS retrykit_keys (
	key_digest     BLOB NOT NULL PRIMARY KEY,
	request_digest BLOB NOT NULL,
	claim          BLOB NOT NULL,
	result         BLOB,
	expires_at     INTEGER NOT NULL
)`, createIndex},
		claim: `INSERT INTO retrykit_keys (key_digest, request_digest, claim, expires_at)
			VALUES (?, ?, ?, ` + sqliteNow + ` + ?)
			ON CONFLICT (key_digest) DO NOTHING RETURNING false`,
		read: "SELECT request_digest, claim, result FROM retrykit_keys WHERE key_digest = ?",
		store: `UPDATE retrykit_keys SET result = ?, expires_at = ` + sqliteNow + ` + ?
			WHERE key_digest = ? AND request_digest = ? AND claim = ? RETURNING true`,
		stored: "SELECT true FROM retrykit_keys WHERE key_digest = ? AND claim = ?",
		purge: `DELETE FROM retrykit_keys WHERE rowid IN (
			SELECT rowid FROM retrykit_keys WHERE expires_at < ` + sqliteNow + ` ORDER BY expires_at` + purgeLimit + `)`,
		purged: "SELECT changes()",
	},
}

var missingTable = retry.Any(
	retry.Code(stateError.SQLState, "42P01"), // undefined_table
	retry.Code(mysqlNumber, 1146),            // ER_NO_SUCH_TABLE
	retry.Where(func(e error) bool { // under several codes
		return sqlitePrimaryCode(e) != 0 && strings.Contains(e.Error(), "no such table")
	}),
)

// createdByAnother matches what the slower of two that create one table may be told.
var createdByAnother = retry.Any(
	retry.Code(stateError.SQLState,
		"23505", // unique_violation, in the catalog
		"42P07", // duplicate_table
		"42710", // duplicate_object
	),
	retry.Code(sqlitePrimaryCode, 17), // SQLITE_SCHEMA
)
