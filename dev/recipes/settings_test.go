//go:build long

package recipes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	pelletier "github.com/pelletier/go-toml/v2"
	"github.com/sethvargo/go-envconfig"
	"github.com/spf13/cobra"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

type Config struct {
	Retry retry.Settings `env:"RETRY"` // retry: {attempts: 5, base: 200ms}
}

func policyFrom(config Config) (retry.Policy, error) {
	return config.Retry.Apply(retry.Policy{Attempts: 3, If: retry.Transient})
}

func viaViper(format string) func([]byte, any) error {
	return func(text []byte, config any) error {
		v := viper.New()
		v.SetConfigType(format)
		return cmp.Or(v.ReadConfig(bytes.NewReader(text)), v.Unmarshal(config))
	}
}

// A format's layouts take a key and a value, or a whole value, which JSON, YAML and TOML write alike.
type format struct{ mapping, whole string }

var (
	asJSON = format{`{"retry": {"%s": %s}}`, `{"retry": %s}`}
	asYAML = format{"retry:\r\n  %s: %s\r\n", "\ufeffretry: %s\r\n"}
	asTOML = format{"[retry]\r\n%s = %s\r\n", "retry = %s\r\n"}

	libraries = map[string]struct {
		format
		decode func([]byte, any) error
	}{
		"JSON": {asJSON, json.Unmarshal}, "YAML": {asYAML, yaml.Unmarshal},
		"BurntSushi": {asTOML, toml.Unmarshal}, "pelletier": {asTOML, pelletier.Unmarshal},
		"viper JSON": {asJSON, viaViper("json")}, "viper YAML": {asYAML, viaViper("yaml")}, "viper TOML": {asTOML, viaViper("toml")},
	}
)

// read returns the settings in a file, or the error of decoding or of applying them.
func read(t *testing.T, decode func([]byte, any) error, layout string, values ...any) (string, error) {
	var config Config
	if err := decode(fmt.Appendf(nil, layout, values...), &config); err != nil {
		return "", err
	}
	p, err := policyFrom(config)
	if p.If == nil || p.Budget != nil {
		t.Errorf("what the code had set has changed: %+v", p)
	}
	return config.Retry.String(), err
}

func TestInEachLibraryAMappingIsAppliedOrNamedInAnError(t *testing.T) {
	for name, library := range libraries {
		for entry, want := range map[[2]string]string{
			{"attempts", "5"}:           "attempts=5",
			{"attempts", `"Unlimited"`}: "attempts=unlimited",
			{"factor", "1.5"}:           "factor=1.5",
			{"attemptTimeout", `"2S"`}:  "attempt-timeout=2s",
			{"max_elapsed", "0"}:        "max-elapsed=0s",
			{"wait", `["1s", "1m"]`}:    "wait=1s/1m0s",
		} {
			got, err := read(t, library.decode, library.mapping, entry[0], entry[1])
			testutil.Equal(t, fmt.Sprint(name, entry, err), got, want)
		}
		for _, entry := range [][2]string{{"base", "200"}, {"atempts", "5"}, {"jitter", "false"}, {"max", `["1s"]`}} {
			_, err := read(t, library.decode, library.mapping, entry[0], entry[1])
			testutil.Says(t, err, `setting "`+entry[0]+"=")
		}
	}
}

func TestInEachLibraryAStringIsAppliedAndAnythingElseIsAnError(t *testing.T) {
	for name, library := range libraries {
		for value, want := range map[string]string{`""`: "", `"\ufeffATTEMPTS=5\r\nBase=1S\r\n"`: "attempts=5 base=1s"} {
			got, err := read(t, library.decode, library.whole, value)
			testutil.OK(t, err)
			testutil.Equal(t, name+": "+value, got, want)
		}
		for _, value := range []string{"5", "true", `["attempts=5"]`, `"attempts=0"`} {
			if got, err := read(t, library.decode, library.whole, value); err == nil {
				t.Errorf("%s takes %s as %q", name, value, got)
			}
		}
		if library.format == asTOML {
			got, err := read(t, library.decode, library.whole, "{attempts = 5}")
			if got != "attempts=5" {
				testutil.Says(t, err, "not an inline one")
			}
		}
	}
}

func TestSettingsAsAFlagOfCobrasBesideVipersMapping(t *testing.T) {
	for arg, want := range map[string]string{"": "attempts=5", "--retry=base=1s": "base=1s"} {
		var settings retry.Settings
		cmd := &cobra.Command{Run: func(*cobra.Command, []string) {}}
		cmd.Flags().Var(&settings, "retry", "retry settings")
		testutil.Equal(t, "usage", strings.Fields(cmd.Flags().FlagUsages())[:2], []string{"--retry", "retry"})
		cmd.SetArgs(append([]string{}, strings.Fields(arg)...))
		testutil.OK(t, cmd.Execute())

		v := viper.New()
		testutil.OK(t, v.BindPFlags(cmd.Flags()))
		var config Config
		testutil.OK(t, v.Unmarshal(&config))
		testutil.Equal(t, "with no file", config.Retry, settings)

		v.SetConfigType("yaml")
		testutil.OK(t, v.ReadConfig(strings.NewReader("retry: {attempts: 5}")))
		testutil.OK(t, v.Unmarshal(&config))
		testutil.Equal(t, "with a file", config.Retry.String(), want)

		testutil.Says(t, cmd.Flags().Set("retry", "base=1"), `setting "base=1"`)
	}
}

func TestSettingsFromTheEnvironment(t *testing.T) {
	for want, env := range map[string]map[string]string{"": nil, "attempts=5 max=1s": {"RETRY": "Attempts=5,max=1s"}} {
		got, err := read(t, func(_ []byte, config any) error {
			return envconfig.ProcessWith(t.Context(), &envconfig.Config{Target: config, Lookuper: envconfig.MapLookuper(env)})
		}, "")
		testutil.OK(t, err)
		testutil.Equal(t, "settings", got, want)
	}
}

func TestABadSettingFromTheEnvironmentIsQuoted(t *testing.T) {
	err := envconfig.ProcessWith(t.Context(), &envconfig.Config{
		Target: new(Config), Lookuper: envconfig.MapLookuper(map[string]string{"RETRY": "attempts=3 base=200"}),
	})
	testutil.Matches(t, err, retry.ErrInvalidPolicy)
	testutil.Says(t, err, "base=200")
}
