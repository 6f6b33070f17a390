package retrytest

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

// This file brings faults about in a database. The server raises a conflict itself, so that
// the error is the driver's own.

// A conflictSource is how one kind of database is made to report a conflict.
type conflictSource struct {
	statement string
	rollsBack bool  // the whole transaction, as MySQL does after a deadlock
	busy      error // SQLite's, which has no statement that raises it
}

// findConflictSource asks the database what it is, on a connection of its own.
func findConflictSource(c driver.Connector) (conflictSource, error) {
	db := sql.OpenDB(struct{ driver.Connector }{c}) // without its Close, which db's would call
	defer db.Close()
	db.SetMaxOpenConns(1)
	answers := func(query string) bool { return db.QueryRow(query).Scan(new(string)) == nil }
	switch {
	case answers("SELECT current_setting('server_version')"):
		return conflictSource{statement: "DO $$ BEGIN RAISE EXCEPTION " +
			"'could not serialize access due to concurrent update' USING ERRCODE = '40001'; END $$"}, nil
	case answers("SELECT @@version"):
		return conflictSource{rollsBack: true, statement: "SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213, " +
			"MESSAGE_TEXT = 'Deadlock found when trying to get lock; try restarting transaction'"}, nil
	case answers("SELECT sqlite_version()"):
		return sqliteConflict(db)
	}
	return conflictSource{}, errors.Join(errors.New("the database is not PostgreSQL, MySQL, MariaDB or SQLite"), db.Ping())
}

// sqliteConflict has db's one connection attach a scratch file twice, and write to both.
func sqliteConflict(db *sql.DB) (conflictSource, error) {
	dir, err := os.MkdirTemp("", "retrytest")
	if err != nil {
		return conflictSource{}, err
	}
	defer os.RemoveAll(dir)
	file := "file:" + filepath.ToSlash(filepath.Join(dir, "scratch")) + "?cache=private"
	exec := func(query string, args ...any) error {
		_, err := db.Exec(query, args...)
		return err
	}
	err = errors.Join(exec("PRAGMA busy_timeout = 0"), exec("ATTACH ? AS a", file), exec("ATTACH ? AS b", file),
		exec("BEGIN"), exec("CREATE TABLE a.first (x)"))
	if err != nil {
		return conflictSource{}, err
	}
	busy := exec("CREATE TABLE b.second (x)")
	if busy == nil {
		return conflictSource{}, errors.New("SQLite let two writers in at once")
	}
	return conflictSource{busy: busy}, exec("ROLLBACK")
}

// raiseConflict returns the error of a statement or a COMMIT that has met a conflict.
func (c *conn) raiseConflict(isCommit bool) error {
	source := c.connector.conflicts
	err := source.busy
	if err == nil {
		_, err = c.exec(context.Background(), source.statement, nil)
	}
	if source.rollsBack && !isCommit { // later statements then commit one by one
		_, _ = c.exec(context.Background(), "ROLLBACK", nil) // a failure shows in the next statement
		c.run.update(func() { c.endTransaction(false) })
	}
	if isCommit {
		c.rollBack()
	}
	return err
}

// breakOff makes c a connection that has been cut, and returns the error of that.
func (c *conn) breakOff() error {
	c.rollBack()
	c.run.update(func() { c.broken = true })
	return &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("read", syscall.ECONNRESET)}
}

// rollBack ends the transaction, if there is one. A failure leaves that to the connection's Close.
func (c *conn) rollBack() {
	if c.tx != nil {
		_ = c.tx.Rollback()
		c.tx = nil
	} else if c.inTransaction {
		_, _ = c.exec(context.Background(), "ROLLBACK", nil)
	}
	c.run.update(func() { c.endTransaction(false) })
}
