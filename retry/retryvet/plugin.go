package retryvet

import (
	"strings"

	"github.com/golangci/plugin-module-register/register"
	"golang.org/x/tools/go/analysis"
)

func init() { register.Plugin("retryvet", newPlugin) }

type pluginSettings struct {
	Disable []string `json:"disable"`
}

func newPlugin(given any) (register.LinterPlugin, error) {
	settings, err := register.DecodeSettings[pluginSettings](given)
	if err != nil {
		return nil, err
	}
	return plugin{}, disabled.Set(strings.Join(settings.Disable, ","))
}

// A plugin is the analyzer as golangci-lint loads it.
type plugin struct{}

func (plugin) BuildAnalyzers() ([]*analysis.Analyzer, error) {
	return []*analysis.Analyzer{Analyzer}, nil
}

func (plugin) GetLoadMode() string { return register.LoadModeTypesInfo }
