package retryvet

import (
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strings"
)

var nolint = regexp.MustCompile(`^//\s?nolint(?::\s*([\w-]+(?:\s*,\s*[\w-]+)*))?(?:\s|$)`)

// silencesUs reports whether a comment is a //nolint for retryvet, or for every linter.
func silencesUs(comment *ast.Comment) bool {
	match := nolint.FindStringSubmatch(comment.Text)
	if match == nil {
		return false
	}
	linters := strings.Fields(strings.ReplaceAll(strings.ToLower(match[1]), ",", " "))
	return len(linters) == 0 || slices.Contains(linters, "retryvet") || slices.Contains(linters, "all")
}

// isSilenced reports whether a //nolint covers pos. One at the end of a line covers the
// statement or declaration that begins on that line. One on a line of its own covers the next.
func (c *checker) isSilenced(pos token.Pos) bool {
	file := c.fileOf(pos)
	return slices.ContainsFunc(file.Comments, func(group *ast.CommentGroup) bool {
		return slices.ContainsFunc(group.List, silencesUs) && c.covers(file, group, pos)
	})
}

func (c *checker) lineOf(pos token.Pos) int { return c.pass.Fset.Position(pos).Line }

// fileOf returns the file of the package that holds pos.
func (c *checker) fileOf(pos token.Pos) *ast.File {
	return c.pass.Files[slices.IndexFunc(c.pass.Files, func(file *ast.File) bool { return holds(file, pos) })]
}

func (c *checker) covers(file *ast.File, comment *ast.CommentGroup, pos token.Pos) bool {
	line := c.lineOf(comment.Pos())
	followsCode := contains(file, func(n ast.Node) bool {
		return n.End() <= comment.Pos() && c.lineOf(n.End()) == line || n.Pos() < comment.Pos() && c.lineOf(n.Pos()) == line
	})
	if !followsCode {
		line = c.lineOf(comment.End()) + 1
	}
	return contains(file, func(n ast.Node) bool { return holds(n, pos) && c.lineOf(n.Pos()) == line })
}
