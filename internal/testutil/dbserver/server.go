//go:build unix

// Package dbserver starts throwaway database servers for tests, each in a
// temporary folder and on a free loopback port.
package dbserver

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
)

// Server is a running database server. It is stopped and removed when the test
// that made it ends.
type Server struct {
	// Addr is the host and port that it listens on.
	Addr string

	dir     string
	owner   *syscall.Credential // nil unless we are root, whom servers refuse
	serve   []string            // the command that runs it
	stop    os.Signal           // ends it without waiting for its clients
	isReady string              // in its log once it takes connections
	cmd     *exec.Cmd
}

// Postgres starts a PostgreSQL whose user and database are both "postgres".
func Postgres(t testing.TB) *Server {
	initdb := program(t, "postgresql", "initdb", "/usr/lib/postgresql/*/bin")
	postgres := program(t, "postgresql", "postgres", filepath.Dir(initdb))
	s, port := prepare(t)
	s.run(t, initdb, "-D", "data", "-U", "postgres", "--auth=trust", "--no-sync", "--no-locale", "-E", "UTF8")
	s.serve = []string{
		postgres, "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "",
		"-c", "fsync=off", "-c", "deadlock_timeout=50ms", "-c", "log_min_error_statement=panic",
	}
	s.stop, s.isReady = os.Interrupt, "ready to accept connections"
	s.Start(t)
	return s
}

// PostgresDSN is the DSN of a [Postgres] server that is reached at addr.
func PostgresDSN(addr string) string {
	return "postgres://postgres@" + addr + "/postgres?sslmode=disable"
}

// MariaDB starts a MariaDB that lets anyone in, with a database "test".
func MariaDB(t testing.TB) *Server {
	install := program(t, "mariadb-server", "mariadb-install-db", "/usr/bin")
	mariadbd := program(t, "mariadb-server", "mariadbd", "/usr/sbin")
	s, port := prepare(t)
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(s.dir, "data"), "--innodb-log-file-size=16M", "--skip-name-resolve"}
	s.run(t, append([]string{install}, common...)...)
	s.serve = slices.Concat([]string{mariadbd}, common, []string{
		"--bind-address=127.0.0.1", "--port=" + port, "--socket=socket", "--skip-grant-tables", "--innodb-flush-log-at-trx-commit=2",
	})
	s.stop, s.isReady = syscall.SIGTERM, "ready for connections"
	s.Start(t)
	return s
}

// MariaDBDSN is the DSN of a [MariaDB] server that is reached at addr.
func MariaDBDSN(addr string) string { return "root@tcp(" + addr + ")/test" }

// program finds a server's program on PATH, or where Debian puts it.
func program(t testing.TB, debianPackage, name, debianDir string) string {
	candidates, _ := filepath.Glob(filepath.Join(debianDir, name))
	for _, candidate := range append([]string{name}, candidates...) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	missing := fmt.Sprintf("%s is missing: install Debian's %s, or put %[1]s on PATH", name, debianPackage)
	if os.Getenv("CI") == "true" {
		t.Fatal(missing)
	}
	t.Skip(missing)
	return ""
}

// prepare finds a server its folder, its owner and its port.
func prepare(t testing.TB) (s *Server, port string) {
	// Unlike t.TempDir, this has no parent that shuts another user out.
	dir, err := os.MkdirTemp("", "dbserver")
	testutil.OK(t, err)
	s = &Server{dir: dir}
	t.Cleanup(func() {
		s.Stop(t)
		testutil.OK(t, os.RemoveAll(dir))
	})

	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		testutil.OK(t, err)
		uid, _ := strconv.ParseUint(nobody.Uid, 10, 32)
		gid, _ := strconv.ParseUint(nobody.Gid, 10, 32)
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		testutil.OK(t, os.Chown(dir, int(uid), int(gid)))
	}

	s.Addr = testutil.UnusedAddr(t)
	_, port, _ = net.SplitHostPort(s.Addr)
	return s, port
}

func (s *Server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner}
	cmd.Env = append(os.Environ(), "TMPDIR="+s.dir, "LC_ALL=C")
	return cmd
}

func (s *Server) run(t testing.TB, args ...string) {
	if out, err := s.command(args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", args[0], err, out)
	}
}

// Start starts a stopped server, and waits until it takes connections.
func (s *Server) Start(t testing.TB) {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	testutil.OK(t, err)
	defer log.Close()
	cmd := s.command(s.serve...)
	cmd.Stdout, cmd.Stderr = log, log
	testutil.OK(t, cmd.Start())
	s.cmd = cmd

	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		text, err := os.ReadFile(log.Name())
		testutil.OK(t, err)
		if strings.Contains(string(text), s.isReady) {
			return
		}
		if time.Since(start) > time.Minute {
			t.Fatalf("%s did not start:\n%s", s.serve[0], text)
		}
	}
}

// Stop cuts the server's clients off, and waits until it has exited.
func (s *Server) Stop(t testing.TB) {
	if s.cmd == nil {
		return
	}
	cmd := s.cmd
	s.cmd = nil
	testutil.OK(t, cmd.Process.Signal(s.stop))
	testutil.OK(t, cmd.Wait())
}
