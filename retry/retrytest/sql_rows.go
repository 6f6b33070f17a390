package retrytest

import (
	"cmp"
	"database/sql/driver"
	"io"
	"reflect"
)

// rows wraps a driver's, to learn whether they are closed.
type rows struct {
	driver.Rows // nil if the query has failed
	conn        *conn
	send        *send
	prepared    driver.Stmt // which is closed with the rows; may be nil

	first   []driver.Value // a row that has been read ahead
	isEmpty bool           // reading ahead has found no row
	closed  bool
}

func (r *rows) readAhead() error {
	row := make([]driver.Value, len(r.Columns()))
	err := r.Rows.Next(row)
	switch err {
	case nil:
		r.first = row
	case io.EOF:
		r.isEmpty = true
		return nil
	}
	return err
}

func (r *rows) Next(dest []driver.Value) error {
	switch {
	case r.isEmpty:
		return io.EOF
	case r.first != nil:
		copy(dest, r.first)
		r.first = nil
		return nil
	}
	return r.Rows.Next(dest)
}

func (r *rows) Close() (err error) {
	var wasClosed bool
	r.conn.run.update(func() {
		wasClosed = r.closed
		r.closed = true
		r.send.holdsReply = false
		delete(r.conn.open, r)
	})
	if wasClosed {
		return nil
	}
	if r.Rows != nil {
		err = r.Rows.Close()
	}
	if r.prepared != nil {
		err = cmp.Or(err, r.prepared.Close())
	}
	return err
}

func (r *rows) HasNextResultSet() bool {
	sets, ok := r.Rows.(driver.RowsNextResultSet)
	return ok && sets.HasNextResultSet()
}

func (r *rows) NextResultSet() error {
	if sets, ok := r.Rows.(driver.RowsNextResultSet); ok {
		r.isEmpty = false
		return sets.NextResultSet()
	}
	return io.EOF
}

func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	if types, ok := r.Rows.(driver.RowsColumnTypeScanType); ok {
		return types.ColumnTypeScanType(i)
	}
	return reflect.TypeFor[any]()
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) string {
	if types, ok := r.Rows.(driver.RowsColumnTypeDatabaseTypeName); ok {
		return types.ColumnTypeDatabaseTypeName(i)
	}
	return ""
}
