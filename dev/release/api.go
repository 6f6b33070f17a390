package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// untaggedRelease stands for the last release until the root module has a tag.
const untaggedRelease = "780f94e"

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
	apidiff, err := in(".").run("go", "tool", "-n", "apidiff") // the path of a cached build
	if err != nil {
		return err
	}
	old := filepath.Join(tmp, "old")
	if _, err := in(".").runAll(
		[]string{"git", "clone", "--quiet", "--no-checkout", repo, old},
		[]string{"git", "-C", old, "checkout", "--quiet", release},
	); err != nil {
		return err
	}
	packages, modules, err := promised(old)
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
	for _, module := range modules {
		if err := buildAgainst(filepath.Join(old, module), repo); err != nil {
			broken = append(broken, fmt.Errorf("%s, as %s has it, does not build against the new root: %w", module, release, err))
			continue
		}
		fmt.Printf("%s, as %s has it, builds against the new root\n", module, release)
	}
	return errors.Join(broken...)
}

var notImportable = regexp.MustCompile(`_test\.go$|/(testdata|cmd|internal)/`)

// promised returns the folders of a release's public packages, and those of its
// nested modules that require the root. A user may pair such a module with a newer
// root, so whatever it uses of the internal packages is promised too.
func promised(checkout string) (packages, modules []string, err error) {
	files, err := in(checkout).run("git", "ls-files", "--", "retry/*.go", "retry/*/go.mod")
	if err != nil {
		return nil, nil, err
	}
	for file := range strings.FieldsSeq(files) {
		if notImportable.MatchString(file) {
			continue
		}
		packages = append(packages, path.Dir(file))
		if path.Base(file) != "go.mod" {
			continue
		}
		text, err := os.ReadFile(filepath.Join(checkout, file))
		if err != nil {
			return nil, nil, err
		}
		if strings.Contains(string(text), root+" v") {
			modules = append(modules, path.Dir(file))
		}
	}
	slices.Sort(packages)
	return slices.Compact(packages), modules, nil
}

func buildAgainst(module, repo string) error {
	_, err := in(module).runAll(
		[]string{"go", "mod", "edit", "-replace", root + "=" + repo},
		[]string{"go", "build", "-mod=mod", "./..."},
	)
	return err
}

func compare(apidiff, oldDir, newDir, export string) error {
	if _, err := in(oldDir).run(apidiff, "-w", export, "."); err != nil {
		return err
	}
	changes, err := in(newDir).run(apidiff, "-incompatible", export, ".")
	if changes != "" { // apidiff exits with 0 either way
		return fmt.Errorf("incompatible changes:\n%s", changes)
	}
	return err
}
