package retrysql

import "reflect"

// stateError is an error of pgx or lib/pq.
type stateError interface {
	error
	SQLState() string
}

// The other drivers keep their codes in fields, or behind names that unrelated
// errors share. Without importing them, only reflection can tell their types.
const (
	mysqlPackage   = "github.com/go-sql-driver/mysql"
	mattnPackage   = "github.com/mattn/go-sqlite3"
	moderncPackage = "modernc.org/sqlite"
)

// mysqlNumber returns 0 for an error that is not a *mysql.MySQLError.
func mysqlNumber(err error) uint64 {
	if number := field(err, mysqlPackage, "MySQLError", "Number"); number.CanUint() {
		return number.Uint()
	}
	return 0
}

// mysqlState returns "" for an error that is not a *mysql.MySQLError.
func mysqlState(err error) string {
	value := field(err, mysqlPackage, "MySQLError", "SQLState")
	if !value.IsValid() {
		return ""
	}
	state, _ := reflect.TypeAssert[[5]byte](value)
	return string(state[:])
}

// sqlitePrimaryCode returns 0 for an error that is not of a SQLite driver.
func sqlitePrimaryCode(err error) int {
	const primary = 0xff // extended codes differ in the higher bits
	if code := field(err, mattnPackage, "Error", "Code"); code.CanInt() {
		return int(code.Int()) & primary
	}
	if e, ok := err.(interface{ Code() int }); ok && named(err, moderncPackage, "Error").IsValid() {
		return e.Code() & primary
	}
	return 0
}

// field returns a field of the struct pkg.name, or the zero Value if err is no
// such struct.
func field(err error, pkg, name, field string) reflect.Value {
	if v := named(err, pkg, name); v.Kind() == reflect.Struct {
		return v.FieldByName(field)
	}
	return reflect.Value{}
}

// named returns the pkg.name that err is or points to, or else the zero Value.
func named(err error, pkg, name string) reflect.Value {
	if v := reflect.Indirect(reflect.ValueOf(err)); v.IsValid() && v.Type().PkgPath() == pkg && v.Type().Name() == name {
		return v
	}
	return reflect.Value{}
}
