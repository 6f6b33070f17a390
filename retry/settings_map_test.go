package retry_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

type mapping = retry.Settings

func TestAMappingMeansWhatItsTextDoes(t *testing.T) {
	for text, m := range map[string]mapping{
		"":                                nil,
		"attempts=5 base=200ms":           {"attempts": 5, "base": "200ms"},
		"attempts=1000000 factor=1.1":     {"Attempts": 1e6, "factor": float32(1.1)},
		"attempts=7 factor=3":             {"attempts": json.Number("7"), "FACTOR": uint8(3)},
		"attempts=unlimited jitter=none":  {" attempts ": " Unlimited\n", "jitter": "None"},
		"attempt-timeout=2s max=1m":       {"attempt_timeout": 2 * sec, "max": time.Minute},
		"max-elapsed=0 max-retry-after=0": {"maxElapsed": int64(0), "max-retry-after": 0.0},
		"wait=1s/5s/0":                    {"wait": []any{"1s", 5 * sec, 0}},
		"wait=1s/2s":                      {"wait": []string{"1s", "2s"}},
		"wait=3s":                         {"wait": []time.Duration{3 * sec}},
		"wait=4s/5s":                      {"wait": "4s/5s"},
	} {
		start := retry.Policy{Name: "kept", MaxElapsed: time.Hour, Backoff: retry.Exponential{Base: sec}}
		testutil.Equal(t, text, applied(t, m, start), applied(t, settingsOf(t, text), start))
	}
}

func TestABadEntryIsNamedAndChangesNothing(t *testing.T) {
	for says, m := range map[string]mapping{
		`"tries=5": want one of the keys`:                    {"tries": 5},
		`"base=200": want a duration with its unit`:          {"base": 200},
		`"attempts=2.5": want a whole number`:                {"attempts": 2.5},
		`"attempts=5 base=1s": want a whole number`:          {"attempts": "5 base=1s"},
		`"attempts=5 max=1s": want one of the keys`:          {"attempts=5 max": "1s"},
		`"attempts=": want a number, a string`:               {"attempts": nil},
		`"jitter=a bool": want a number, a string`:           {"jitter": false},
		`"base=a []string": want a number, a string`:         {"base": []string{"1s"}},
		`"wait=a []int": want a number, a string`:            {"wait": []any{"1s", []int{1}}},
		`"wait=": want a duration`:                           {"wait": []any{}},
		`"wait=1s": want either wait`:                        {"wait": "1s", "base": "1s"},
		`want one spelling of a key, and there is "Max" too`: {"max": "1s", "Max": "1s"},
	} {
		m["attempt-timeout"] = "1s"
		p, err := m.Apply(retry.Policy{Name: "load"})
		testutil.Matches(t, err, retry.ErrInvalidPolicy)
		testutil.Says(t, err, says, "retry load")
		testutil.Equal(t, "policy", p, retry.Policy{Name: "load"})
		_, err = json.Marshal(m)
		testutil.Says(t, err, says)
	}
}
