package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
)

// A repository is a throwaway one, laid out like ours.
type repository struct {
	*testing.T
	shell
}

func newRepository(t *testing.T) repository {
	testutil.Long(t) // apidiff needs a second build of the standard library, without the race detector
	r := repository{t, in(t.TempDir(), "GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=")}
	r.do("git", "init")
	r.do("go", "mod", "init", root)
	r.commit(map[string]string{"CHANGELOG.md": ""})
	return r
}

func (r repository) do(args ...string) string {
	out, err := r.run(args...)
	testutil.OK(r, err)
	return out
}

func (r repository) commit(files map[string]string) (hash string) {
	for name, text := range files {
		name = filepath.Join(r.dir, name)
		testutil.OK(r, os.MkdirAll(filepath.Dir(name), 0o700))
		testutil.OK(r, os.WriteFile(name, []byte(text), 0o600))
	}
	r.do("git", "add", ".")
	r.do("git", "commit", "-m", "change")
	return r.do("git", "rev-parse", "HEAD")
}

func (r repository) list(releases ...string) {
	r.commit(map[string]string{releasesFile: "# releases\n" + strings.Join(releases, "\n")})
}

func (r repository) wantFault(says string) {
	r.Helper()
	if err := checkAPI(r.dir, r.TempDir()); err == nil || !strings.Contains(err.Error(), says) {
		r.Errorf("got %v, want %s", err, says)
	}
}

func TestABreakFailsTheCheckUntilItIsDeclared(t *testing.T) {
	t.Parallel()
	r := newRepository(t)
	commit := func(code string) string {
		return r.commit(map[string]string{"retry/retry.go": "package retry\n" + code})
	}
	first := commit("func A() {}; type B int; func (*B) M() {}")
	second := commit("func A() {}; type B int")
	r.list(first, second)
	r.wantFault("(*B).M: removed")

	r.commit(map[string]string{"CHANGELOG.md": "\n## From " + first + "\n| `retry.A` | use `retry.B` |\n"})
	r.wantFault("no row for `retry.B`")
	r.commit(map[string]string{"CHANGELOG.md": "\n## From " + first + "\n| `retry.B` | stop |\n"})
	testutil.OK(t, checkAPI(r.dir, t.TempDir()))

	commit("func A() {}")
	r.wantFault("since " + second + ": - B: removed")
}

func TestANewNameFailsTheCheckUntilItsCommitIsListed(t *testing.T) {
	t.Parallel()
	r := newRepository(t)
	first := r.commit(map[string]string{"retry/retry.go": "package retry"})
	r.list(first)
	second := r.commit(map[string]string{"retry/retry.go": "package retry; func A() {}", "retry/more/more.go": "package more"})
	r.wantFault("A: added")
	r.wantFault("the package retry/more")
	r.list(first, second)
	testutil.OK(t, checkAPI(r.dir, t.TempDir()))
}

func TestOnlyImportablePackagesAreCompared(t *testing.T) {
	r := newRepository(t)
	r.commit(map[string]string{
		"internal/shared/shared.go":      "package shared",
		"retry/retry.go":                 "package retry",
		"retry/nested/nested.go":         "package nested",
		"retry/nested/cmd/tool/main.go":  "package main; func main() {}",
		"retry/nested/testdata/wrong.go": "package wrong",
	})
	packages, err := publicPackages(r.dir)
	testutil.OK(t, err)
	testutil.Equal(t, "packages", packages, []string{"retry", "retry/nested"})
}
