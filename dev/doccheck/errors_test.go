package doccheck_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
)

// exportedErrors returns each variable named Err..., and each type with a method Error, as package.Name.
func exportedErrors(t *testing.T) (names []string) {
	for name, text := range files(t, ".go") {
		if !strings.HasPrefix(name, "retry/") || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "/testdata/") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, text, 0)
		testutil.OK(t, err)
		for n := range ast.Preorder(file) {
			for _, id := range errorsDeclaredBy(n) {
				if id.IsExported() {
					names = append(names, file.Name.Name+"."+id.Name)
				}
			}
		}
	}
	return names
}

func errorsDeclaredBy(n ast.Node) []*ast.Ident {
	switch n := n.(type) {
	case *ast.ValueSpec:
		return slices.DeleteFunc(slices.Clone(n.Names), func(id *ast.Ident) bool { return !strings.HasPrefix(id.Name, "Err") })
	case *ast.FuncDecl:
		if n.Recv == nil || n.Name.Name != "Error" {
			return nil
		}
		for part := range ast.Preorder(n.Recv.List[0].Type) {
			if id, ok := part.(*ast.Ident); ok {
				return []*ast.Ident{id}
			}
		}
	}
	return nil
}

var errorRow = regexp.MustCompile("(?m)^\\| `\\*?(retry\\w*\\.\\w+)` \\|.+\\|.+\\|.+\\|$")

func TestTheErrorsPageHasARowForEachExportedError(t *testing.T) {
	var listed []string
	for _, row := range errorRow.FindAllStringSubmatch(files(t, ".md")["docs/errors.md"], -1) {
		listed = append(listed, row[1])
	}
	exported := exportedErrors(t)
	if !slices.Contains(exported, "retry.ErrOutcomeUnknown") || !slices.Contains(exported, "retry.Error") {
		t.Fatalf("found only %v", exported)
	}
	slices.Sort(listed)
	slices.Sort(exported)
	testutil.Equal(t, "the errors in docs/errors.md", listed, exported)
}
