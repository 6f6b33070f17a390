package retryvet_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/golangci/plugin-module-register/register"

	"github.com/retrykit/retrykit/retry/retryvet"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// userModule makes a module of testdata that uses the library in this checkout.
// It borrows retrygrpc's requirements, so that it needs nothing more.
func userModule(t *testing.T) string {
	root, err := filepath.Abs("../..")
	must(t, err)
	requirements, err := os.ReadFile("../retrygrpc/go.mod")
	if err != nil {
		t.Skip("these tests need a checkout of the whole repository")
	}
	sums, err := os.ReadFile("../retrygrpc/go.sum")
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata")))
	for name, text := range map[string]string{
		"go.mod": string(requirements), "go.sum": string(sums),
		"_stubs/pgx/go.mod": "module github.com/jackc/pgx/v5\ngo 1.26", "_stubs/gorm/go.mod": "module gorm.io/gorm\ngo 1.26",
		"_stubs/uuid/go.mod":    "module github.com/google/uuid\ngo 1.26",
		"_stubs/backoff/go.mod": "module github.com/cenkalti/backoff/v4\ngo 1.26",
		"_stubs/avast/go.mod":   "module github.com/avast/retry-go/v4\ngo 1.26",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	const ours = "github.com/retrykit/retrykit"
	edit := exec.Command("go", "mod", "edit", "-module=user", "-replace="+ours+"="+root,
		"-require="+ours+"/retry/retrygrpc@v0.0.0", "-replace="+ours+"/retry/retrygrpc="+root+"/retry/retrygrpc",
		"-require=github.com/jackc/pgx/v5@v5.0.0", "-replace=github.com/jackc/pgx/v5=./_stubs/pgx",
		"-require=github.com/cenkalti/backoff/v4@v4.0.0", "-replace=github.com/cenkalti/backoff/v4=./_stubs/backoff",
		"-require=github.com/avast/retry-go/v4@v4.0.0", "-replace=github.com/avast/retry-go/v4=./_stubs/avast",
		"-require=gorm.io/gorm@v1.0.0", "-replace=gorm.io/gorm=./_stubs/gorm",
		"-require=github.com/google/uuid@v1.6.0", "-replace=github.com/google/uuid=./_stubs/uuid")
	edit.Dir = dir
	must(t, edit.Run())
	download := exec.Command("go", "mod", "download") // analysistest works offline
	download.Dir = dir
	must(t, download.Run())
	return dir
}

// Loading the packages takes nearly all the time, so one run checks everything.
func TestEachCheckAndItsFixBesideItsInnocentTwins(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(200))
	results := analysistest.RunWithSuggestedFixes(t, userModule(t), retryvet.Analyzer, "./...")
	if len(results) < 19 {
		t.Errorf("%d packages were analysed", len(results))
	}
	guide, err := os.ReadFile("../../docs/testing.md")
	must(t, err)
	for _, result := range results {
		want := strings.Replace(result.Pass.Pkg.Name(), "calls", "context", 1)
		for _, d := range result.Diagnostics {
			switch {
			case want == "wrong" && !strings.Contains(string(guide), "| `"+d.Category+"` |"):
				t.Errorf("the guide's table lacks %s", d.Category)
			case want != "wrong" && d.Category != want:
				t.Errorf("%s: category %q, want %q", d.Message, d.Category, want)
			}
		}
	}
}

func TestThePluginGivesGolangciLintTheAnalyzer(t *testing.T) {
	newPlugin, err := register.GetPlugin("retryvet")
	must(t, err)
	plugin, err := newPlugin(nil)
	must(t, err)
	analyzers, err := plugin.BuildAnalyzers()
	must(t, err)
	if len(analyzers) != 1 || analyzers[0] != retryvet.Analyzer || plugin.GetLoadMode() != register.LoadModeTypesInfo {
		t.Errorf("analyzers %v, in the load mode %q", analyzers, plugin.GetLoadMode())
	}
}

func TestACategoryCanBeTurnedOff(t *testing.T) {
	const source = `package user
		func f(try func() error) error {
			for range 3 {
				if try() == nil { break }
			}
			return nil
		}`
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "user.go", source, 0)
	must(t, err)
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{}}
	pkg, err := new(types.Config).Check("user", files, []*ast.File{file}, info)
	must(t, err)
	expect := func(when string, want int) {
		found := 0
		_, err := retryvet.Analyzer.Run(&analysis.Pass{
			Fset: files, Files: []*ast.File{file}, Pkg: pkg, TypesInfo: info, Report: func(analysis.Diagnostic) { found++ },
		})
		must(t, err)
		if found != want {
			t.Errorf("%d findings %s, want %d", found, when, want)
		}
	}

	must(t, retryvet.Analyzer.Flags.Set("disable", "sleep, Exhausted"))
	expect("under the flag", 0)
	must(t, retryvet.Analyzer.Flags.Set("disable", "sleep"))
	expect("under the flag for another", 1)

	newPlugin, err := register.GetPlugin("retryvet")
	must(t, err)
	_, err = newPlugin(map[string][]string{"disable": {"exhausted"}})
	must(t, err)
	expect("under the plugin's setting", 0)

	must(t, retryvet.Analyzer.Flags.Set("disable", ""))
	if err := retryvet.Analyzer.Flags.Set("disable", "slep"); !strings.Contains(fmt.Sprint(err), `"slep"`) {
		t.Errorf("a misspelt category gives %v", err)
	}
}
