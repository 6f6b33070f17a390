// Command release checks what we promise to users.
//
//	release api      every incompatible change is declared in CHANGELOG.md
//	release install  the last commit installs, and programs that use it run
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
)

func main() {
	log.SetFlags(0)
	if err := run(strings.Join(os.Args[1:], " ")); err != nil {
		log.Fatal(err)
	}
}

func run(name string) error {
	check, ok := map[string]func(repo, tmp string) error{
		"api":     checkAPI,
		"install": checkInstall,
	}[name]
	if !ok {
		return errors.New("usage: release api|install")
	}
	repo, err := in(".").run("git", "rev-parse", "--show-toplevel")
	if err != nil {
		return err
	}
	tmp, err := os.MkdirTemp("", "release")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tmp)
	return check(repo, tmp)
}

// A shell runs commands in one folder, with extra environment variables.
type shell struct {
	dir string
	env []string
}

func in(dir string, env ...string) shell { return shell{dir, env} }

// run returns a command's trimmed output.
func (s shell) run(args ...string) (string, error) {
	cmd := exec.Command(args[0], args[1:]...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = s.dir, &stderr
	cmd.Env = append(cmd.Environ(), s.env...)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s, in %s: %w\n%s", strings.Join(args, " "), s.dir, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// runAll runs commands until one fails, and returns the last one's output.
func (s shell) runAll(commands ...[]string) (out string, err error) {
	for _, args := range commands {
		if out, err = s.run(args...); err != nil {
			break
		}
	}
	return out, err
}
