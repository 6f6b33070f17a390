package retryvet

import (
	"github.com/golangci/plugin-module-register/register"
	"golang.org/x/tools/go/analysis"
)

func init() {
	register.Plugin("retryvet", func(any) (register.LinterPlugin, error) { return plugin{}, nil })
}

// A plugin is the analyzer as golangci-lint loads it. It has no settings.
type plugin struct{}

func (plugin) BuildAnalyzers() ([]*analysis.Analyzer, error) {
	return []*analysis.Analyzer{Analyzer}, nil
}

func (plugin) GetLoadMode() string { return register.LoadModeTypesInfo }
