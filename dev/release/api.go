package main

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// untaggedRelease stands for the last release until the root module has a tag.
const untaggedRelease = "a2d1c8d"

// checkAPI compares the working tree with the last tag of the root module or,
// if there is none, with the commit untagged.
func checkAPI(repo, tmp, untagged string) error {
	tags, err := in(repo).run("git", "tag", "--merged", "HEAD", "--sort=-version:refname", "--list", "v[0-9]*")
	if err != nil {
		return err
	}
	release, _, _ := strings.Cut(tags, "\n")
	if release == "" {
		release = untagged
	}
	apidiff, old := filepath.Join(tmp, "apidiff"), filepath.Join(tmp, "old")
	if _, err := in(".").runAll(
		[]string{"go", "build", "-o", apidiff, "golang.org/x/exp/cmd/apidiff"},
		[]string{"git", "clone", "--quiet", "--no-checkout", repo, old},
		[]string{"git", "-C", old, "checkout", "--quiet", release},
	); err != nil {
		return err
	}
	packages, err := promised(old)
	if err != nil {
		return err
	}

	var broken []error
	for _, pkg := range packages {
		if err := compare(apidiff, filepath.Join(old, pkg), filepath.Join(repo, pkg), filepath.Join(tmp, "export")); err != nil {
			broken = append(broken, fmt.Errorf("%s, since %s: %w", pkg, release, err))
			continue
		}
		fmt.Printf("%s is compatible with %s\n", pkg, release)
	}
	return errors.Join(broken...)
}

var notImportable = regexp.MustCompile(`_test\.go$|/(testdata|cmd|internal)/`)

// promised returns the folders of a release's packages that must stay
// compatible: the public ones, and the internal ones that a nested module
// imports, since a user may pair that module with a newer root.
func promised(checkout string) (packages []string, err error) {
	files, err := in(checkout).run("git", "ls-files", "--", "retry/*.go", "retry/*/go.mod")
	if err != nil {
		return nil, err
	}
	for file := range strings.FieldsSeq(files) {
		if notImportable.MatchString(file) {
			continue
		}
		if packages = append(packages, path.Dir(file)); path.Base(file) != "go.mod" {
			continue
		}
		imports, err := in(filepath.Join(checkout, path.Dir(file))).run("go", "list", "-f", `{{join .Imports "\n"}}`, "./...")
		if err != nil {
			return nil, err
		}
		for imported := range strings.FieldsSeq(imports) {
			if name, ok := strings.CutPrefix(imported, root+"/internal/"); ok {
				packages = append(packages, "internal/"+name)
			}
		}
	}
	slices.Sort(packages)
	return slices.Compact(packages), nil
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
