package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const releasesFile = "dev/release/releases.txt"

// readReleases returns the commits or tags in releasesFile, oldest first.
func readReleases(repo string) (releases []string, _ error) {
	text, err := os.ReadFile(filepath.Join(repo, releasesFile))
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		releases = append(releases, strings.Fields(line)...)
	}
	if len(releases) == 0 {
		return nil, errors.New(releasesFile + " names no release")
	}
	return releases, nil
}

var (
	firstCell  = regexp.MustCompile(`(?m)^\|[^|]*`)
	quotedName = regexp.MustCompile("`(\\w+\\.\\w+)`")
)

// declaredBreaks returns the names in the first column of the changelog, from the
// release's heading upwards. Newer sections stand above older ones.
func declaredBreaks(changelog, release string) (names []string) {
	newer, rest, found := strings.Cut(changelog, "\n## From "+release)
	if !found {
		return nil
	}
	own, _, _ := strings.Cut(rest, "\n## ")
	for _, cell := range firstCell.FindAllString(newer+own, -1) {
		for _, name := range quotedName.FindAllStringSubmatch(cell, -1) {
			names = append(names, name[1])
		}
	}
	return names
}
