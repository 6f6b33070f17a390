// Package rehearsal checks the findings of retrytest, for the tests of each protocol.
package rehearsal

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/retry/retrytest"
)

// Summary returns a line for each finding, as "POST /charges: lost: duplicate".
func Summary(findings []retrytest.Finding) (lines []string) {
	for _, f := range findings {
		lines = append(lines, f.Call+": "+f.Fault+": "+f.Verdict)
	}
	return lines
}

// Finds fails the test unless the scenario has the finding want, as [Summary] writes it,
// and no finding with another verdict but those in also.
func Finds[T any](t *testing.T, scenario func(context.Context, *retrytest.Stage) (T, error), want string, also ...string) {
	t.Helper()
	findings := retrytest.Findings(t, scenario)
	if !slices.Contains(Summary(findings), want) {
		t.Errorf("want %q, got %q", want, Summary(findings))
	}
	for _, f := range findings {
		if !strings.HasSuffix(want, ": "+f.Verdict) && !slices.Contains(also, f.Verdict) {
			t.Errorf("beside %q, under %s: %s: %s", want, f.Fault, f.Verdict, f.Detail)
		}
	}
}

// Clean fails the test if the scenario has any finding. Unlike Rehearse, it makes no subtests.
func Clean[T any](t *testing.T, scenario func(context.Context, *retrytest.Stage) (T, error)) {
	t.Helper()
	for _, f := range retrytest.Findings(t, scenario) {
		t.Errorf("under %s: %s: %s", f.Fault, f.Verdict, f.Detail)
	}
}
