//go:build long

package recipes

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/go-viper/mapstructure/v2"
	"github.com/sethvargo/go-envconfig"
	"github.com/spf13/cobra"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

type Config struct {
	Retry map[string]any // retry: {attempts: 5, base: 200ms}
}

func policyFrom(config Config) (retry.Policy, error) {
	settings := retry.Settings{Policy: retry.Policy{Attempts: 3, If: retry.Transient}}
	err := settings.SetMap(config.Retry)
	return settings.Policy, err
}

func viaViper[C any](format, text string, config *C, opts ...viper.DecoderConfigOption) error {
	v := viper.New()
	v.SetConfigType(format)
	if err := v.ReadConfig(strings.NewReader(text)); err != nil {
		return err
	}
	return v.Unmarshal(config, opts...)
}

func TestInEachLibraryASettingIsAppliedOrNamedInAnError(t *testing.T) {
	// Each takes a key and a value that JSON, YAML and TOML write alike.
	asJSON, asYAML, asTOML := `{"retry": {"%s": %s}}`, "retry:\n  %s: %s\n", "[retry]\n%s = %s\n"
	for name, library := range map[string]struct {
		layout string
		decode func(string, *Config) error
	}{
		"JSON":       {asJSON, func(text string, c *Config) error { return json.Unmarshal([]byte(text), c) }},
		"YAML":       {asYAML, func(text string, c *Config) error { return yaml.Unmarshal([]byte(text), c) }},
		"TOML":       {asTOML, func(text string, c *Config) error { return toml.Unmarshal([]byte(text), c) }},
		"viper JSON": {asJSON, func(text string, c *Config) error { return viaViper("json", text, c) }},
		"viper YAML": {asYAML, func(text string, c *Config) error { return viaViper("yaml", text, c) }},
		"viper TOML": {asTOML, func(text string, c *Config) error { return viaViper("toml", text, c) }},
	} {
		for entry, want := range map[[2]string]string{ // "" is an error
			{"attempts", "5"}:           "attempts=5",
			{"attempts", "1e6"}:         "attempts=1000000",
			{"attempts", `"unlimited"`}: "attempts=unlimited",
			{"factor", "1.5"}:           "attempts=3 factor=1.5",
			{"attemptTimeout", `"2s"`}:  "attempts=3 attempt-timeout=2s",
			{"max_elapsed", "0"}:        "attempts=3",
			{"wait", `["1s", "1m"]`}:    "attempts=3 wait=1s/1m0s",
			{"base", "200"}:             "",
			{"atempts", "5"}:            "",
			{"jitter", "false"}:         "",
			{"max", `["1s"]`}:           "",
		} {
			var config Config
			testutil.OK(t, library.decode(fmt.Sprintf(library.layout, entry[0], entry[1]), &config))
			p, err := policyFrom(config)
			got := retry.Settings{Policy: p}.String()
			if want == "" && !strings.Contains(fmt.Sprint(err), `"`+entry[0]+"=") || want != "" && (err != nil || got != want) || p.If == nil {
				t.Errorf("%s, %s: %q, %v", name, entry, got, err)
			}
		}
	}
}

func TestSettingsAsAFlagOfCobras(t *testing.T) {
	settings := retry.Settings{Policy: retry.Policy{Attempts: 3}}
	cmd := &cobra.Command{Run: func(*cobra.Command, []string) {}}
	cmd.SetOut(io.Discard)
	cmd.SetErr(io.Discard)
	cmd.Flags().Var(&settings, "retry", "retry settings")
	testutil.Equal(t, "usage", strings.Fields(cmd.Flags().FlagUsages())[:2], []string{"--retry", "retry"})

	cmd.SetArgs([]string{"--retry", "base=1s"})
	testutil.OK(t, cmd.Execute())
	testutil.Equal(t, "settings", settings.String(), "attempts=3 base=1s")

	cmd.SetArgs([]string{"--retry", "base=1"})
	err := cmd.Execute()
	testutil.Equal(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), `setting "base=1"`), true)
}

// docs/policies.md warns of each of these.
func TestWhatLibrariesDoToASettingsField(t *testing.T) {
	type field struct{ Retry retry.Settings }
	fresh := func() *field { return &field{retry.Settings{Policy: retry.Policy{Attempts: 3, If: retry.Transient}}} }

	c := fresh()
	testutil.OK(t, yaml.Unmarshal([]byte("retry: {attempts: 5}"), c))
	testutil.Equal(t, "after a YAML mapping", c.Retry.Attempts, 3)

	c = fresh()
	_ = toml.Unmarshal([]byte("[retry]\nbase = '1s'"), c)
	testutil.Equal(t, "after a TOML table", c.Retry.String(), "attempts=3")

	c = fresh()
	testutil.OK(t, viaViper("yaml", "retry: attempts=5", c, viper.DecodeHook(mapstructure.TextUnmarshallerHookFunc())))
	testutil.Equal(t, "after viper's text hook: set, and If is gone", []bool{c.Retry.Attempts == 5, c.Retry.If == nil}, []bool{true, true})

	var env struct {
		Filled retry.Settings  `env:"RETRY"`
		Left   *retry.Settings `env:"RETRY, noinit"`
	}
	testutil.OK(t, envconfig.ProcessWith(t.Context(), &envconfig.Config{Target: &env, Lookuper: envconfig.MapLookuper(nil)}))
	testutil.Equal(t, "with RETRY unset, a Budget, and anything under noinit", []bool{env.Filled.Budget != nil, env.Left != nil}, []bool{true, false})
	testutil.OK(t, retry.Run(t.Context(), env.Filled.Policy, testutil.Fails(errDown).Run)) // with the zero Logger that it was given
}
