package retrytest

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"regexp"
	"strings"
	"testing/synctest"

	"github.com/retrykit/retrykit/internal/errtree"
)

// This file decides what happens to each SQL statement, and which writes have been applied.

// DB returns a pool of connections to your real database: PostgreSQL, MySQL, MariaDB or
// SQLite. The stage closes it when the run is over.
//
// The data outlives a run, so the scenario must first put it back as it was. Do that on a
// pool of its own, from [sql.OpenDB], where no fault reaches it. The stage takes an INSERT,
// UPDATE, DELETE, REPLACE, MERGE or CALL that changes a row for a write.
func (s *Stage) DB(c driver.Connector) *sql.DB {
	wrapped := &connector{base: c, run: s.run}
	db := sql.OpenDB(wrapped)
	s.run.atEnd(func() {
		synctest.Wait() // for the rollbacks that the context's end has begun
		wrapped.closeAll()
		_ = db.Close() // its connections are closed
	})
	return db
}

var (
	sqlComment = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?\*/`)
	sqlVerb    = regexp.MustCompile(`\w+`)
	sqlTable   = regexp.MustCompile("(?i)\\b(?:FROM|INTO|UPDATE|CALL)\\s+([\\w.\"`]+)")
	sqlWrite   = regexp.MustCompile(`(?is)^\W*(?:INSERT|UPDATE|DELETE|REPLACE|MERGE|UPSERT|CALL)\b|` +
		`^\W*WITH\b.*\b(?:INSERT\s+INTO|DELETE\s+FROM|UPDATE\s+\S+\s+SET)\b`)
	sqlReturning  = regexp.MustCompile(`(?i)\bRETURNING\b`)
	sqlUpsert     = regexp.MustCompile(`(?i)\b(?:ON\s+CONFLICT|ON\s+DUPLICATE|IGNORE)\b`)
	sqlRollbackTo = regexp.MustCompile(`(?i)\bTO\b`)
)

// A statement is a send, with what its connection must know of it.
type statement struct {
	*send
	verb string
}

func newStatement(query string, args []driver.NamedValue) statement {
	query = sqlComment.ReplaceAllString(query, " ")
	verb := strings.ToUpper(sqlVerb.FindString(query))
	s := &send{protocol: overSQL, label: verb, query: query, isWrite: sqlWrite.MatchString(query), bodyKnown: true}
	if table := sqlTable.FindStringSubmatch(query); table != nil {
		s.label += " " + strings.NewReplacer(`"`, "", "`", "").Replace(table[1])
	}
	for _, arg := range args {
		s.bodyText += " " + wordFor(fmt.Sprint(arg.Ordinal, resultOf(arg.Value).words))
	}
	return statement{s, verb}
}

// A session is the state of one connection's transaction.
type session struct {
	inTransaction bool
	pending       []*send // the statements that a COMMIT would apply
	savepoints    []int   // the length of pending at each
}

// execute runs a statement with do, which reports whether it has changed a row, unless a fault comes between.
func (c *conn) execute(ctx context.Context, st statement, do func() (changed bool, _ error)) error {
	if c.isBroken() {
		do = func() (bool, error) { return false, driver.ErrBadConn }
	}
	switch st.verb {
	case "BEGIN", "START", "SAVEPOINT", "RELEASE", "ROLLBACK": // which meet no fault
		_, err := do()
		if err == nil {
			c.run.update(func() { c.control(st) })
		}
		return err
	}

	isCommit := st.verb == "COMMIT" || st.verb == "END"
	st.commits = isCommit || (st.isWrite && !c.inTransaction)
	st.deadline, _ = ctx.Deadline()
	c.run.admit(ctx, st.send, nil)
	var changed bool
	var err error
	switch st.effect {
	case conflict:
		err = c.raiseConflict(isCommit)
	case cut:
		err = c.breakOff()
	default:
		changed, err = do()
	}
	c.run.update(func() { c.record(st, isCommit, changed, err) })
	if err == nil && st.effect == lost {
		return c.breakOff()
	}
	return err
}

// record notes what has come of a statement. It is called under the run's lock, as are the rest of this file's methods.
func (c *conn) record(st statement, isCommit, changed bool, err error) {
	st.handled = err == nil
	st.isWrite = st.isWrite && (changed || err != nil)
	st.description = "done"
	if err != nil {
		st.description = fmt.Sprintf("failed: %.100q", errtree.Message(err))
	}
	c.release()
	if !isCommit && (c.inTransaction || c.isHeld) {
		c.latest = st.send
		st.holdsTransaction = true
	}
	switch {
	case isCommit:
		st.applied = err == nil
		c.endTransaction(err == nil)
	case !c.inTransaction:
		st.applied = err == nil
	case err == nil:
		st.applied = !st.isWrite
		c.pending = append(c.pending, st.send)
	}
}

// release notes that the transaction's latest statement has left nothing open.
func (c *conn) release() {
	if c.latest != nil {
		c.latest.holdsTransaction = false
	}
}

func (c *conn) control(st statement) {
	last := len(c.savepoints) - 1
	switch {
	case st.verb == "BEGIN", st.verb == "START":
		c.beginTransaction()
	case st.verb == "SAVEPOINT":
		c.savepoints = append(c.savepoints, len(c.pending))
	case st.verb == "RELEASE":
		c.savepoints = c.savepoints[:max(last, 0)]
	case !sqlRollbackTo.MatchString(st.query):
		c.release()
		c.endTransaction(false)
	case last >= 0:
		c.pending = c.pending[:c.savepoints[last]]
	}
}

func (c *conn) beginTransaction() {
	if !c.inTransaction {
		c.inTransaction = true
		c.run.transactions++
	}
}

func (c *conn) endTransaction(committed bool) {
	for _, s := range c.pending {
		if committed {
			s.applied = true
		} else if s.isWrite {
			s.description = "rolled back"
		}
	}
	if c.inTransaction {
		c.run.transactions--
	}
	c.session = session{}
}
