package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const retryvet = root + "/retry/retryvet/cmd/retryvet"

var finding = regexp.MustCompile(`\.go:\d+:\d+: `)

// bugCount is a bug of each category but foreign, which needs another library.
const bugCount = 15

// checkVet runs retryvet in each of the ways that a user can, on a module with
// one bug of each kind, on the same with the bugs fixed, and on one that does
// not compile.
func checkVet(repo, tmp string, env []string) error {
	dir, bin := filepath.Join(tmp, "vetted"), filepath.Join(tmp, "bin")
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(repo, "retry", "retryvet", "testdata", "guide"))); err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(dir, "broken"), os.DirFS(filepath.Join("testdata", "broken"))); err != nil {
		return err
	}
	user := in(dir, append(env, "GOBIN="+bin)...)
	if _, err := user.runAll(
		[]string{"go", "mod", "init", "user"},
		[]string{"go", "get", root + "/retry@main"},
		[]string{"go", "get", "-tool", retryvet + "@main"},
		[]string{"go", "install", retryvet + "@main"},
	); err != nil {
		return err
	}

	for way, command := range map[string][]string{
		"go run":  {"go", "run", retryvet + "@main"},
		"go tool": {"go", "tool", "retryvet"},
		"go vet":  {"go", "vet", "-vettool=" + filepath.Join(bin, "retryvet")},
	} {
		if _, err := user.run(append(command, "./fixed")...); err != nil {
			return err
		}
		_, bugs := user.run(append(command, "./wrong")...)
		if found := len(finding.FindAllString(fmt.Sprint(bugs), -1)); found != bugCount {
			return fmt.Errorf("%s found %d of %d bugs: %v", way, found, bugCount, bugs)
		}
		_, broken := user.run(append(command, "./broken")...)
		if text := fmt.Sprint(broken); !strings.Contains(text, "undefined: missing") || strings.Contains(text, "panic") {
			return fmt.Errorf("%s, on a package that does not compile: %v", way, broken)
		}
		fmt.Printf("retryvet, by %s: %d bugs found, and none once they are fixed\n", way, bugCount)
	}
	return nil
}
