//go:build unix

// Package daemon runs a real server program for a test, in a temporary folder
// and on a free loopback port.
package daemon

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
)

// Server is a server program. It is stopped and removed when the test that made it ends.
type Server struct {
	Addr, Port string // where it is to listen
	Dir        string // its working folder

	owner   *syscall.Credential // nil unless we are root, whom servers refuse
	serve   []string
	stop    os.Signal
	isReady string
	cmd     *exec.Cmd
}

// Program finds a program on PATH, or in the folders that dir matches. If there
// is none, it skips the test, or with CI=true fails it.
func Program(t testing.TB, pkg, name, dir string) string {
	candidates, _ := filepath.Glob(filepath.Join(dir, name))
	for _, candidate := range append([]string{name}, candidates...) {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, fmt.Sprintf("%s is missing: install Debian's %s, or put %[1]s on PATH", name, pkg))
	return ""
}

// Missing skips the test, or with CI=true fails it.
func Missing(t testing.TB, what string) {
	if os.Getenv("CI") == "true" {
		t.Fatal(what)
	}
	t.Skip(what)
}

// New finds a server its folder, its owner and its port.
func New(t testing.TB) *Server {
	// Unlike t.TempDir, this has no parent that shuts another user out.
	dir, err := os.MkdirTemp("", "daemon")
	testutil.OK(t, err)
	s := &Server{Dir: dir, Addr: testutil.UnusedAddr(t)}
	_, s.Port, _ = net.SplitHostPort(s.Addr)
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
	return s
}

// Write puts a file that the server can read into its folder, and returns its path.
func (s *Server) Write(t testing.TB, name string, content []byte) string {
	path := filepath.Join(s.Dir, name)
	testutil.OK(t, os.WriteFile(path, content, 0o644))
	return path
}

func (s *Server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.SysProcAttr = s.Dir, &syscall.SysProcAttr{Credential: s.owner}
	cmd.Env = append(os.Environ(), "TMPDIR="+s.Dir, "LC_ALL=C")
	return cmd
}

// Run runs a command to its end, as the server's owner and in its folder.
func (s *Server) Run(t testing.TB, args ...string) {
	if out, err := s.command(args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", args[0], err, out)
	}
}

// Serve starts the server with a command. It is ready once its output holds
// isReady and its port takes connections. stop must end it without waiting for
// its clients.
func (s *Server) Serve(t testing.TB, isReady string, stop os.Signal, command ...string) *Server {
	s.serve, s.stop, s.isReady = command, stop, isReady
	s.Start(t)
	return s
}

// Start starts a stopped server again, and waits until it is ready.
func (s *Server) Start(t testing.TB) {
	log, err := os.Create(filepath.Join(s.Dir, "log"))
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
			if conn, err := net.Dial("tcp", s.Addr); err == nil {
				_ = conn.Close()
				return
			}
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
	if err := cmd.Wait(); s.stop != os.Kill {
		testutil.OK(t, err)
	}
}

// Crash ends the server with SIGKILL and, where there is a /proc, its helpers too.
// They are the processes that work in its folder.
func (s *Server) Crash(t testing.TB) {
	cmd := s.cmd
	s.cmd = nil
	testutil.OK(t, cmd.Process.Kill())
	testutil.Eventually(t, "the server's helpers have gone", func() (gone bool) {
		links, _ := filepath.Glob("/proc/[0-9]*/cwd")
		gone = true
		for _, link := range links {
			if dir, _ := os.Readlink(link); strings.HasPrefix(dir+"/", s.Dir+"/") {
				pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
				_ = syscall.Kill(pid, syscall.SIGKILL)
				gone = false
			}
		}
		return gone
	})
	_ = cmd.Wait() // which reports the signal
}
