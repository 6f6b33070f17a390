package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
)

func TestARemovedFunctionFailsTheCheckUntilATagAcceptsIt(t *testing.T) {
	repo := t.TempDir()
	git := in(repo, "GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=")
	do := func(commands ...[]string) {
		_, err := git.runAll(commands...)
		testutil.OK(t, err)
	}
	commit := func(code string) {
		testutil.OK(t, os.WriteFile(filepath.Join(repo, "retry", "retry.go"), []byte("package retry\n"+code), 0o600))
		do([]string{"git", "add", "."}, []string{"git", "commit", "-m", "change"})
	}
	wantRemoved := func(name string) {
		t.Helper()
		if err := checkAPI(repo, t.TempDir()); err == nil || !strings.Contains(err.Error(), name+": removed") {
			t.Errorf("with %s removed: %v", name, err)
		}
	}
	testutil.OK(t, os.Mkdir(filepath.Join(repo, "retry"), 0o700))
	do([]string{"git", "init"}, []string{"go", "mod", "init", "example"})

	commit("func A() {}")
	commit("func A() {}; func B() {}")
	testutil.OK(t, checkAPI(repo, t.TempDir()))

	commit("func A() {}")
	commit("func A() {}; func C() {}")
	wantRemoved("B")

	do([]string{"git", "tag", "v0.1.0"})
	testutil.OK(t, checkAPI(repo, t.TempDir()))
	commit("func C() {}")
	wantRemoved("A")
}
