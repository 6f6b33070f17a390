// Package pgx has the shape of the part of pgx that the checks know.
package pgx

import "context"

type (
	Tx   interface{ Exec(context.Context) error }
	Rows interface{ Next() bool }
	Conn struct{}
)

func (*Conn) Exec(context.Context) error { return nil }

func BeginFunc(context.Context, *Conn, func(Tx) error) error { return nil }
