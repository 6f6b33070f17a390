package main

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// promised holds the packages that must stay compatible. The internal ones are
// imported by retrygrpc and retryotel, which users may pair with a newer root.
var promised = []string{"retry", "internal/adapter", "internal/ctxend"}

// checkAPI compares the working tree with the last tag of the root module and,
// since what is on main is released too, with every commit after it.
func checkAPI(repo, tmp string) error {
	apidiff, old := filepath.Join(tmp, "apidiff"), filepath.Join(tmp, "old")
	if _, err := in(".").runAll(
		[]string{"go", "build", "-o", apidiff, "golang.org/x/exp/cmd/apidiff"},
		[]string{"git", "clone", "--quiet", "--no-checkout", repo, old},
	); err != nil {
		return err
	}
	releases, err := listReleases(in(repo))
	if err != nil {
		return err
	}

	var broken []error
	for _, r := range releases {
		if _, err := in(old).run("git", "checkout", "--quiet", r.commit); err != nil {
			return err
		}
		for _, pkg := range r.packages {
			if err := compare(apidiff, filepath.Join(old, pkg), filepath.Join(repo, pkg), filepath.Join(tmp, "export")); err != nil {
				broken = append(broken, fmt.Errorf("%s, since %.12s: %w", pkg, r.commit, err))
				continue
			}
			fmt.Printf("%s is compatible with %.12s\n", pkg, r.commit)
		}
	}
	return errors.Join(broken...)
}

func compare(apidiff, oldDir, newDir, export string) error {
	if _, err := in(oldDir).run(apidiff, "-allow-internal", "-w", export, "."); err != nil {
		return err
	}
	changes, err := in(newDir).run(apidiff, "-allow-internal", "-incompatible", export, ".")
	if changes != "" { // apidiff exits with 0 either way
		return fmt.Errorf("incompatible changes:\n%s", changes)
	}
	return err
}

// A release is a commit, with the packages that no earlier release stands for.
type release struct {
	commit   string
	packages []string
}

func listReleases(repo shell) ([]release, error) {
	tags, err := repo.run("git", "tag", "--merged", "HEAD", "--sort=-version:refname", "--list", "v[0-9]*")
	if err != nil {
		return nil, err
	}
	var releases []release
	commits := "HEAD"
	if tag, _, _ := strings.Cut(tags, "\n"); tag != "" {
		files, err := repo.run(append([]string{"git", "ls-tree", "-r", "--name-only", tag, "--"}, promised...)...)
		if err != nil {
			return nil, err
		}
		releases, commits = append(releases, release{tag, packagesOf(files)}), tag+"..HEAD"
	}

	log, err := repo.run(append([]string{
		"git", "log", "--first-parent", "--reverse", "--format=%x00%H", "--name-only", "--no-renames", "--diff-filter=d", commits, "--",
	}, promised...)...)
	for _, entry := range strings.Split(log, "\x00")[1:] {
		commit, files, _ := strings.Cut(entry, "\n")
		releases = append(releases, release{commit, packagesOf(files)})
	}
	return releases, err
}

func packagesOf(files string) (packages []string) {
	for file := range strings.FieldsSeq(files) {
		if strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go") && !slices.Contains(packages, path.Dir(file)) {
			packages = append(packages, path.Dir(file))
		}
	}
	return packages
}
