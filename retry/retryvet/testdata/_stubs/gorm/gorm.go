// Package gorm has the shape of the part of GORM that the checks know.
package gorm

type DB struct {
	Error     error
	Statement *Statement
}

type Statement struct{ ConnPool any }

func (db *DB) Where(...*DB) *DB               { return db }
func (db *DB) Find() *DB                      { return db }
func (*DB) Transaction(func(*DB) error) error { return nil }
