package retry_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// Users store these texts, so each must keep its meaning in every release.
var storedTexts = map[string]retry.Policy{
	"": {}, " ,\r\n": {},
	"attempts=5 base=200ms max=10s attempt-timeout=2s":    {Attempts: 5, Backoff: retry.Exponential{Base: 200 * ms, Max: 10 * sec}, AttemptTimeout: 2 * sec},
	"\ufeffattempts = 5,\r\n\tAttemptTimeout = 2S,\r\n":   {Attempts: 5, AttemptTimeout: 2 * sec},
	"MAX_ELAPSED=1m30s,max-retry-after\u00a0=1h\u00a0":    {MaxElapsed: 90 * sec, MaxRetryAfter: time.Hour},
	"attempts=Unlimited factor=1.5 jitter=EQUAL":          {Attempts: retry.Unlimited, Backoff: retry.Exponential{Factor: 1.5, Jitter: retry.EqualJitter}},
	"attempts=2 attempts=1 jitter=none jitter=full":       {Attempts: 1, Backoff: retry.Exponential{}},
	"jitter=none factor=1 base=1ns":                       {Backoff: retry.Exponential{Base: time.Nanosecond, Factor: 1, Jitter: retry.NoJitter}},
	"attempt-timeout=0 max-elapsed=0s max-retry-after=0m": {},
	"wait=2s":         {Backoff: retry.Constant(2 * sec)},
	"wait=0":          {Backoff: noWait},
	"wait=1s/5s / 1m": {Backoff: retry.Schedule(seconds(1, 5, 60))},
}

func TestSet(t *testing.T) {
	for text, want := range storedTexts {
		var s retry.Settings
		testutil.OK(t, s.Set(text))
		testutil.Equal(t, text, applied(t, s, retry.Policy{}), want)
	}
}

func applied(t *testing.T, s retry.Settings, p retry.Policy) retry.Policy {
	t.Helper()
	p, err := s.Apply(p)
	testutil.OK(t, err)
	return p
}

func settingsOf(t *testing.T, texts ...string) (s retry.Settings) {
	t.Helper()
	for _, text := range texts {
		testutil.OK(t, s.Set(text))
	}
	return s
}

// Each has the setting that its error must quote, and what that must say.
var badTexts = map[string][2]string{
	"attempts=3 base=200":     {"base=200", "with its unit"},
	"atempts=3":               {"atempts=3", "keys attempts, attempt-timeout"},
	"max=1 s attempts=3":      {"max=1 s", "no space"},
	"factor=1,5":              {"factor=1,5", "such as 1.5"},
	"5":                       {"5", "key=value"},
	"fast, attempts=3":        {"fast", "key=value"},
	"=3":                      {"=3", "keys"},
	"attempts= base=1s":       {"attempts=", "1 or more"},
	"attempts=3;base=1s":      {"attempts=3;base=1s", "whole number"},
	"retry.attempts=3":        {"retry.attempts=3", "keys"},
	"attempts=0":              {"attempts=0", "or unlimited"},
	"attempts=2.5":            {"attempts=2.5", "whole number"},
	"Base = 0":                {"Base = 0", "above 0"},
	"max=0s":                  {"max=0s", "above 0"},
	"factor=0":                {"factor=0", "1 or more"},
	"factor=0.5":              {"factor=0.5", "1 or more"},
	"factor=NaN":              {"factor=NaN", "1 or more"},
	"factor=inf":              {"factor=inf", "1 or more"},
	"jitter=some":             {"jitter=some", "full, equal or none"},
	"max-elapsed=-1s":         {"max-elapsed=-1s", "0 or more"},
	"attempt-timeout=-1ns":    {"attempt-timeout=-1ns", "0 or more"},
	"max-retry-after=-1ns":    {"max-retry-after=-1ns", "0 or more"},
	"max-elapsed=9999999999h": {"max-elapsed=9999999999h", "duration"},
	"wait=1s/":                {"wait=1s/", "/ between"},
	"wait=-1ns":               {"wait=-1ns", "0 or more"},
	"wait=1s jitter=none":     {"jitter=none", "either wait"},
	"base=1s wait=1s":         {"wait=1s", "either wait"},
}

func TestABadSettingIsQuotedAndChangesNothing(t *testing.T) {
	for text, want := range badTexts {
		s := settingsOf(t, "attempts=7 wait=1s")
		err := s.Set(text)
		testutil.Matches(t, err, retry.ErrInvalidPolicy)
		if message := fmt.Sprint(err); !strings.Contains(message, fmt.Sprintf("%q: want", want[0])) || !strings.Contains(message, want[1]) {
			t.Errorf("%q: %v", text, err)
		}
		testutil.Equal(t, "settings", s.String(), "attempts=7 wait=1s")
	}
}

func TestWhatIsNotNamedIsKept(t *testing.T) {
	shared := &retry.Exponential{Base: sec, Factor: 3}
	p := applied(t, settingsOf(t, "max=1m max-elapsed=0"), retry.Policy{Name: "load", Attempts: 7, If: retry.Is(errA), Backoff: shared, MaxElapsed: sec})
	if !p.If(errA) {
		t.Error("If has changed")
	}
	p.If = nil
	testutil.Equal(t, "policy", p, retry.Policy{Name: "load", Attempts: 7, Backoff: retry.Exponential{Base: sec, Max: time.Minute, Factor: 3}})
	testutil.Equal(t, "the backoff behind the pointer", *shared, retry.Exponential{Base: sec, Factor: 3})

	for _, other := range []retry.Backoff{&oneSecond, (*retry.Exponential)(nil)} {
		p := retry.Policy{Backoff: other}
		testutil.Equal(t, "a backoff of another kind", applied(t, settingsOf(t, "attempts=2"), p).Backoff, other)
		testutil.Equal[retry.Backoff](t, "replaced", applied(t, settingsOf(t, "max=1s"), p).Backoff, retry.Exponential{Max: sec})
	}
}

func TestASecondSetAddsToTheFirst(t *testing.T) {
	for want, texts := range map[string][]string{
		"attempts=2 base=1s max=2s": {"attempts=9 base=1s", "ATTEMPTS=2 max=2s"},
		"wait=1s":                   {"base=1s jitter=none", "wait=1s"},
		"factor=3":                  {"wait=1s", "factor=3"},
		"wait=2s max-elapsed=0s":    {"wait=1s", "wait=2s", "max_elapsed=0", ""},
	} {
		testutil.Equal(t, fmt.Sprint(texts), settingsOf(t, texts...).String(), want)
	}

	first := retry.Settings{"Attempt_Timeout": "1s"}
	second := first
	testutil.OK(t, second.Set("attempt-timeout=2s"))
	testutil.Equal(t, "a copy and the original", []string{second.String(), first.String()}, []string{"attempt-timeout=2s", "attempt-timeout=1s"})
}

func TestSettingsInAFlagAndInJSON(t *testing.T) {
	var config struct{ Retry retry.Settings }
	testutil.OK(t, json.Unmarshal([]byte(`{"Retry": "attempts=5 wait=1s"}`), &config))
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.Var(&config.Retry, "retry", "")
	testutil.OK(t, flags.Parse([]string{"-retry", "attempts=unlimited"}))
	text, err := json.Marshal(config)
	testutil.OK(t, err)
	testutil.Equal(t, "JSON", string(text), `{"Retry":"attempts=unlimited wait=1s"}`)
}

func TestSetReadsWhatStringWrites(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	duration := func() time.Duration {
		return []time.Duration{0, math.MaxInt64, time.Duration(r.Int64() >> r.IntN(63))}[min(r.IntN(4), 2)]
	}
	for range testutil.Many(5000) {
		s := []retry.Settings{
			{}, {"wait": duration()}, {"wait": []time.Duration{duration(), duration(), duration()}},
			{"base": max(duration(), 1), "max": max(duration(), 1), "factor": 1 + r.ExpFloat64(), "jitter": "equal"}, {"factor": 1e300},
		}[r.IntN(5)]
		s["attempts"] = []int{retry.Unlimited, 1 + r.IntN(100)}[r.IntN(2)]
		s[[]string{"attempt-timeout", "max-elapsed", "max-retry-after"}[r.IntN(3)]] = duration()
		start := retry.Policy{AttemptTimeout: sec, MaxElapsed: sec, MaxRetryAfter: sec}
		if got, want := applied(t, settingsOf(t, s.String()), start), applied(t, s, start); !reflect.DeepEqual(got, want) {
			t.Fatalf("%+v came back as %+v", want, got)
		}
	}
}

func FuzzSet(f *testing.F) {
	for text := range storedTexts {
		f.Add(text)
	}
	for text := range badTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := settingsOf(t, "attempts=7 base=1s")
		if err := s.Set(text); err != nil {
			testutil.Matches(t, err, retry.ErrInvalidPolicy)
			testutil.Equal(t, "settings after an error", s.String(), "attempts=7 base=1s")
		}
		testutil.OK(t, applied(t, s, retry.Policy{}).Validate())
		testutil.Equal(t, "read back", settingsOf(t, s.String()), s)
	})
}

func TestAHugeBadSettingIsQuotedInPart(t *testing.T) {
	err := new(retry.Settings).Set("attempts=" + strings.Repeat("é", testutil.Many(1<<20)))
	if text := err.Error(); len(text) > 400 || !strings.Contains(text, `"attempts=éé`) || !strings.Contains(text, `é"...`) {
		t.Errorf("%d bytes: %.500s", len(text), text)
	}
}
