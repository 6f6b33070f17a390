// Package doccheck_test keeps the pages and the doc comments true to the code.
package doccheck_test

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
)

var (
	root        = os.DirFS("../..")
	goBlock     = regexp.MustCompile("(?s)```go\n(.*?)```")
	comment     = regexp.MustCompile(`(?m)(?:^//\t.*\n)+`) // an indented block in a doc comment
	link        = regexp.MustCompile(`\]\(([^)#:\s]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
	anyCode     = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
)

// files returns the text of every file with the extension, by its path.
func files(t *testing.T, ext string) map[string]string {
	texts := map[string]string{}
	testutil.OK(t, fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ext {
			return err
		}
		text, err := fs.ReadFile(root, name)
		texts[name] = string(text)
		return err
	}))
	if len(texts) == 0 {
		t.Fatalf("no %s files", ext)
	}
	return texts
}

// code returns text without comment lines, and with one space between words.
func code(text string) string {
	var words []string
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(strings.TrimSpace(line), "//") {
			line, _, _ = strings.Cut(line, "// want ") // what retryvet's tests expect there
			words = append(words, strings.Fields(line)...)
		}
	}
	return " " + strings.Join(words, " ") + " "
}

// Every Go file is compiled by make test, so a block that is part of one is too.
func TestEveryGoBlockIsPartOfAGoFile(t *testing.T) {
	var compiled strings.Builder
	for _, text := range files(t, ".go") {
		compiled.WriteString(code(text))
	}
	check := func(file, block string) {
		if !strings.Contains(compiled.String(), code(block)) {
			t.Errorf("%s: no Go file holds this block:\n%s", file, block)
		}
	}
	for page, text := range files(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			check(page, block[1])
		}
	}
	for file, text := range files(t, ".go") {
		for _, block := range comment.FindAllString(text, -1) {
			if strings.Contains(block, ":=") { // the others are tables
				check(file, strings.ReplaceAll(block, "//\t", ""))
			}
		}
	}
}

func TestEveryRelativeLinkLeadsSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for page, text := range pages {
		for _, target := range link.FindAllStringSubmatch(anyCode.ReplaceAllString(text, ""), -1) {
			file := path.Join(path.Dir(page), cmp.Or(target[1], path.Base(page)))
			if _, err := fs.Stat(root, file); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor := target[2]; anchor != "" && !slices.Contains(anchors(pages[file]), anchor) {
				t.Errorf("%s: %s has no heading %s", page, file, anchor)
			}
		}
	}
}

func anchors(page string) (names []string) {
	for _, title := range heading.FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return names
}
