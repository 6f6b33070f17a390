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

// checkAPI compares the working tree with each commit in releasesFile.
func checkAPI(repo, tmp string) error {
	releases, err := readReleases(repo)
	if err != nil {
		return err
	}
	changelog, err := os.ReadFile(filepath.Join(repo, "CHANGELOG.md"))
	if err != nil {
		return err
	}
	apidiff, err := in(".").run("go", "tool", "-n", "apidiff") // the path of a cached build
	if err != nil {
		return err
	}
	var faults []error
	for i, release := range releases {
		c := comparison{
			apidiff: apidiff, repo: repo, release: release, old: filepath.Join(tmp, release),
			declared: declaredBreaks(string(changelog), release), newest: i == len(releases)-1,
		}
		faults = append(faults, c.run())
	}
	return errors.Join(faults...)
}

// A comparison is of the working tree with one release.
type comparison struct {
	apidiff, repo string
	release, old  string   // its commit, and the folder for its checkout
	declared      []string // the names that may have changed incompatibly, as retry.Settings
	newest        bool     // so it must have every name that is exported now
}

func (c comparison) run() error {
	if _, err := in(".").runAll(
		[]string{"git", "clone", "--quiet", "--no-checkout", c.repo, c.old},
		[]string{"git", "-C", c.old, "checkout", "--quiet", c.release},
	); err != nil {
		return err
	}
	packages, err := publicPackages(c.old)
	if err != nil {
		return err
	}
	var faults []error
	for _, pkg := range packages {
		faults = append(faults, c.compare(pkg))
	}
	if c.newest {
		current, err := publicPackages(c.repo)
		faults = append(faults, err)
		for _, pkg := range current {
			if !slices.Contains(packages, pkg) {
				faults = append(faults, c.stale("the package "+pkg))
			}
		}
	}
	if err := errors.Join(faults...); err != nil {
		return err
	}
	fmt.Printf("since %s, no undeclared break in %s\n", c.release, strings.Join(packages, ", "))
	return nil
}

func (c comparison) compare(pkg string) error {
	export := c.old + ".export"
	if _, err := in(filepath.Join(c.old, pkg)).run(c.apidiff, "-w", export, "."); err != nil {
		return err
	}
	report, err := in(filepath.Join(c.repo, pkg)).run(c.apidiff, export, ".") // which exits with 0 whatever it finds
	faults := []error{err}
	incompatible, compatible, _ := strings.Cut(report, "Compatible changes:")
	for _, change := range changeLine.FindAllStringSubmatch(incompatible, -1) {
		if name := path.Base(pkg) + "." + changedName(change[1]); !slices.Contains(c.declared, name) {
			faults = append(faults, fmt.Errorf("%s, since %s: %s; CHANGELOG.md has no row for `%s`", pkg, c.release, change[0], name))
		}
	}
	if c.newest && report != "" {
		faults = append(faults, c.stale(pkg+strings.ReplaceAll(compatible, "\n", " ")))
	}
	return errors.Join(faults...)
}

func (c comparison) stale(what string) error {
	return fmt.Errorf("%s is new or has changed since %s: commit it, and add that commit to %s", what, c.release, releasesFile)
}

var (
	changeLine = regexp.MustCompile(`(?m)^- ([^:]+):.*`)
	firstName  = regexp.MustCompile(`\w+`)
)

// changedName returns the top-level name that apidiff's subject belongs to: T for
// "(*T).M", "T.F" or "E.M, method set of *T".
func changedName(subject string) string {
	if _, owner, promoted := strings.Cut(subject, "method set of "); promoted {
		subject = owner
	}
	return firstName.FindString(subject)
}

var notImportable = regexp.MustCompile(`_test\.go$|/(testdata|cmd|internal)/`)

// publicPackages returns the folders of the packages that users can import.
func publicPackages(checkout string) (packages []string, err error) {
	files, err := in(checkout).run("git", "ls-files", "--", "retry/*.go")
	for file := range strings.FieldsSeq(files) {
		if !notImportable.MatchString(file) {
			packages = append(packages, path.Dir(file))
		}
	}
	slices.Sort(packages)
	return slices.Compact(packages), err
}
