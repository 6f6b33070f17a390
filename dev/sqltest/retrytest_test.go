package sqltest

import (
	"context"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
	"github.com/retrykit/retrykit/retry/retrytest"
)

func twice(t *testing.T, e *env) {
	var p retry.Policy
	rec, emails := testutil.Record(&p), 0
	got, err := retrysql.DoValue(t.Context(), p, retrytest.Twice(e.tx), func(ctx context.Context, s session) (n int, err error) {
		emails++ // the bug that a test with Twice is to catch
		testutil.OK(t, s.run(ctx, write, deposit))
		err = s.scan(ctx, balance, &n)
		return n, err
	})
	testutil.OK(t, err)
	testutil.Equal(t, "value, writes, attempts, emails", []int{got, e.number(t, countWrites), rec.Done[0].Attempt, emails}, []int{1001, 1, 1, 2})
	e.nothingHeld(t)
}

func loseCommit(t *testing.T, e *env) {
	e.tx = retrytest.LoseCommit(e.tx)
	fromFn, err := e.try(t.Context(), retry.Policy{If: retry.All()}, running(write))
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	testutil.Equal(t, "attempts and writes", []int{len(fromFn), e.number(t, countWrites)}, []int{1, 1})
}
