package retrytest

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// This file wraps a driver, so that each statement goes through conn.execute.

type connector struct {
	base driver.Connector
	run  *run

	conflicts     conflictSource // set only for a run that needs it
	findConflicts sync.Once
	conns         []*conn // guarded by the run's lock
}

func (c *connector) Driver() driver.Driver { return c.base.Driver() }

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	if c.run.fault.first == conflict {
		c.findConflicts.Do(func() {
			var err error
			if c.conflicts, err = findConflictSource(c.base); err != nil {
				panic(fmt.Errorf("retrytest: cannot raise a conflict: %w", err))
			}
		})
	}
	base, err := c.base.Connect(ctx)
	if err != nil {
		return nil, err
	}
	wrapped := &conn{base: base, connector: c, run: c.run, open: map[*rows]bool{}}
	c.run.update(func() { c.conns = append(c.conns, wrapped) })
	return wrapped, nil
}

// closeAll also closes the connections that the scenario has leaked, whose locks would stop the next run.
func (c *connector) closeAll() {
	var conns []*conn
	c.run.update(func() { conns = c.conns })
	for _, conn := range conns {
		_ = conn.Close()
	}
}

type conn struct {
	base      driver.Conn
	connector *connector
	run       *run
	tx        driver.Tx // nil outside a transaction, and once a fault has ended it

	// The run's lock guards changes to these.
	session
	broken, closed bool
	isHeld         bool  // by an sql.Tx, even if a fault has ended its transaction
	latest         *send // of the latest transaction
	open           map[*rows]bool
}

func (c *conn) isBroken() (broken bool) {
	c.run.update(func() { broken = c.broken || c.closed })
	return broken
}

func (c *conn) Close() error {
	var wasClosed bool
	var open []*rows
	c.run.update(func() {
		wasClosed = c.closed
		c.closed = true
		open = slices.Collect(maps.Keys(c.open))
	})
	if wasClosed {
		return nil
	}
	for _, r := range open {
		_ = r.Close()
	}
	c.rollBack()
	return c.base.Close()
}

func (c *conn) IsValid() bool {
	validator, ok := c.base.(driver.Validator)
	return !c.isBroken() && (!ok || validator.IsValid())
}

func (c *conn) ResetSession(ctx context.Context) error {
	if resetter, ok := c.base.(driver.SessionResetter); ok {
		return resetter.ResetSession(ctx)
	}
	return nil
}

func (c *conn) Ping(ctx context.Context) error {
	if pinger, ok := c.base.(driver.Pinger); ok {
		return pinger.Ping(ctx)
	}
	return nil
}

func (c *conn) CheckNamedValue(v *driver.NamedValue) error {
	if checker, ok := c.base.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(v)
	}
	return driver.ErrSkip
}

var errOldDriver = errors.New("retrytest: the driver lacks the methods that take a context")

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	beginner, ok := c.base.(driver.ConnBeginTx)
	if !ok {
		return nil, errOldDriver
	}
	err := c.execute(ctx, newStatement("BEGIN", nil), func() (_ bool, err error) {
		c.tx, err = beginner.BeginTx(ctx, opts)
		return false, err
	})
	c.run.update(func() { c.isHeld = err == nil })
	return transaction{c}, err
}

type transaction struct{ *conn }

func (t transaction) Commit() error   { return t.end("COMMIT", driver.Tx.Commit) }
func (t transaction) Rollback() error { return t.end("ROLLBACK", driver.Tx.Rollback) }

func (t transaction) end(verb string, end func(driver.Tx) error) error {
	defer t.run.update(func() { // database/sql forgets it, whatever the error
		t.isHeld = false
		t.release()
		t.endTransaction(false)
	})
	return t.execute(context.Background(), newStatement(verb, nil), func() (bool, error) {
		tx := t.tx
		t.tx = nil
		return false, end(tx)
	})
}

func (c *conn) Prepare(query string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), query)
}

// A contextStmt is a statement of any driver that has been updated since Go 1.8.
type contextStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

func (c *conn) prepare(ctx context.Context, query string) (contextStmt, error) {
	preparer, ok := c.base.(driver.ConnPrepareContext)
	if !ok {
		return nil, errOldDriver
	}
	prepared, err := preparer.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	if s, ok := prepared.(contextStmt); ok {
		return s, nil
	}
	return nil, errors.Join(errOldDriver, prepared.Close())
}

func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if c.isBroken() {
		return nil, driver.ErrBadConn
	}
	prepared, err := c.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	return &stmt{prepared, c, query}, nil
}

// exec runs a statement that meets no fault. It prepares the statement if the driver asks
// for that, as MySQL's does, since database/sql would send it through the stage again.
func (c *conn) exec(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if execer, ok := c.base.(driver.ExecerContext); ok {
		if result, err := execer.ExecContext(ctx, query, args); err != driver.ErrSkip {
			return result, err
		}
	}
	prepared, err := c.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	defer prepared.Close()
	return prepared.ExecContext(ctx, args)
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return c.executeExec(ctx, newStatement(query, args), func() (driver.Result, error) { return c.exec(ctx, query, args) })
}

func (c *conn) executeExec(ctx context.Context, st statement, exec func() (driver.Result, error)) (result driver.Result, _ error) {
	err := c.execute(ctx, st, func() (changed bool, err error) {
		result, err = exec()
		if err != nil {
			return false, err
		}
		n, unknown := result.RowsAffected()
		return n > 0 || unknown != nil || st.verb == "CALL", nil
	})
	return result, err
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.executeQuery(ctx, newStatement(query, args), func(r *rows) (err error) {
		if queryer, ok := c.base.(driver.QueryerContext); ok {
			if r.Rows, err = queryer.QueryContext(ctx, query, args); err != driver.ErrSkip {
				return err
			}
		}
		prepared, err := c.prepare(ctx, query)
		if err != nil {
			return err
		}
		r.prepared = prepared
		r.Rows, err = prepared.QueryContext(ctx, args)
		return err
	})
}

// executeQuery has query fill in the rows. It reads the first row of a write, which tells
// whether that has changed anything, and without which SQLite may not have run it.
func (c *conn) executeQuery(ctx context.Context, st statement, query func(*rows) error) (driver.Rows, error) {
	r := &rows{conn: c, send: st.send}
	err := c.execute(ctx, st, func() (changed bool, err error) {
		if err := query(r); err != nil || !st.isWrite {
			return false, err
		}
		if err := r.readAhead(); err != nil {
			return false, err
		}
		changed = len(r.first) > 0 || (!sqlReturning.MatchString(st.query) && !sqlUpsert.MatchString(st.query))
		if st.effect == lost {
			return changed, r.Close()
		}
		return changed, nil
	})
	if err != nil {
		_ = r.Close() // the first error is the one that matters
		return nil, err
	}
	c.run.update(func() {
		c.open[r] = true
		st.holdsReply = true
	})
	return r, nil
}

type stmt struct {
	contextStmt
	conn  *conn
	query string
}

func (s *stmt) Close() error {
	var isClosed bool
	s.conn.run.update(func() { isClosed = s.conn.closed })
	if isClosed {
		return nil
	}
	return s.contextStmt.Close()
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.executeExec(ctx, newStatement(s.query, args), func() (driver.Result, error) {
		return s.contextStmt.ExecContext(ctx, args)
	})
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.executeQuery(ctx, newStatement(s.query, args), func(r *rows) (err error) {
		r.Rows, err = s.contextStmt.QueryContext(ctx, args)
		return err
	})
}
