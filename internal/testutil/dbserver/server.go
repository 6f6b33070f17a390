//go:build unix

// Package dbserver starts throwaway database servers for tests.
package dbserver

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil/daemon"
)

// Server is a running database server.
type Server = daemon.Server

// Postgres starts a PostgreSQL whose user and database are both "postgres".
func Postgres(t testing.TB) *Server {
	initdb := daemon.Program(t, "postgresql", "initdb", "/usr/lib/postgresql/*/bin")
	postgres := daemon.Program(t, "postgresql", "postgres", filepath.Dir(initdb))
	s := daemon.New(t)
	s.Run(t, initdb, "-D", "data", "-U", "postgres", "--auth=trust", "--no-sync", "--no-locale", "-E", "UTF8")
	return s.Serve(t, "ready to accept connections", os.Interrupt,
		postgres, "-D", "data", "-h", "127.0.0.1", "-p", s.Port, "-k", "",
		"-c", "fsync=off", "-c", "deadlock_timeout=50ms", "-c", "log_min_error_statement=panic")
}

// PostgresDSN is the DSN of a [Postgres] or [PgBouncer] that is reached at addr.
func PostgresDSN(addr string) string {
	return "postgres://postgres@" + addr + "/postgres?sslmode=disable"
}

// PgBouncer starts a PgBouncer in transaction mode, in front of the PostgreSQL
// at addr. settings are further lines of its configuration.
func PgBouncer(t testing.TB, addr string, settings ...string) *Server {
	pgbouncer := daemon.Program(t, "pgbouncer", "pgbouncer", "/usr/sbin")
	s := daemon.New(t)
	host, port, _ := net.SplitHostPort(addr)
	config := s.Write(t, "pgbouncer.ini", fmt.Appendf(nil, `[databases]
postgres = host=%s port=%s user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
ignore_startup_parameters = extra_float_digits
server_login_retry = 0.1
log_connections = 0
log_disconnections = 0
%s
`, host, port, s.Port, strings.Join(settings, "\n")))
	return s.Serve(t, "process up", os.Kill, pgbouncer, config)
}

// MariaDB starts a MariaDB that lets anyone in, with a database "test".
func MariaDB(t testing.TB) *Server {
	install := daemon.Program(t, "mariadb-server", "mariadb-install-db", "/usr/bin")
	mariadbd := daemon.Program(t, "mariadb-server", "mariadbd", "/usr/sbin")
	s := daemon.New(t)
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(s.Dir, "data"), "--innodb-log-file-size=16M", "--skip-name-resolve"}
	s.Run(t, append([]string{install}, common...)...)
	return s.Serve(t, "ready for connections", syscall.SIGTERM, slices.Concat([]string{mariadbd}, common, []string{
		"--bind-address=127.0.0.1", "--port=" + s.Port, "--socket=socket", "--skip-grant-tables", "--innodb-flush-log-at-trx-commit=2",
	})...)
}

// MySQL starts a MySQL whose root has no password, with a database "test". The
// environment's MYSQLD names the program, since Debian's mysqld is MariaDB.
func MySQL(t testing.TB, options ...string) *Server {
	mysqld := os.Getenv("MYSQLD")
	if mysqld == "" {
		daemon.Missing(t, "MySQL is missing: install conda-forge's mysql-server, and set MYSQLD to its mysqld")
	}
	s := daemon.New(t)
	common := []string{
		mysqld, "--no-defaults", "--datadir=" + filepath.Join(s.Dir, "data"), "--innodb-redo-log-capacity=16M",
		"--innodb-flush-method=nosync", "--innodb-doublewrite=OFF", "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=2",
	}
	s.Run(t, append(common, "--initialize-insecure", "--init-file="+s.Write(t, "init.sql", []byte("CREATE DATABASE test;\n")))...)
	return s.Serve(t, "ready for connections", syscall.SIGTERM, slices.Concat(common, options, []string{
		"--bind-address=127.0.0.1", "--port=" + s.Port, "--socket=" + filepath.Join(s.Dir, "socket"), "--mysqlx=OFF",
	})...)
}

// MariaDBDSN is the DSN of a [MariaDB] or [MySQL] that is reached at addr.
func MariaDBDSN(addr string) string { return "root@tcp(" + addr + ")/test" }
