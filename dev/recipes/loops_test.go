package recipes

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func awaitDone(ctx context.Context, state func(context.Context) (string, error)) (string, error) {
	poll := retry.Policy{Backoff: retry.Constant(5 * time.Second), MaxElapsed: time.Hour, If: retry.Any()}
	eachPoll := retry.Policy{Attempts: 3, AttemptTimeout: 10 * time.Second, Idempotent: true} // the poll may be a POST
	ended := func(s string) bool { return s == "done" || s == "failed" }
	return retry.Until(ctx, poll, ended, func(ctx context.Context) (string, error) {
		return retry.DoValue(ctx, eachPoll, state)
	})
}

func TestPollingStopsAtThreeErrorsInARow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		running := func(s *testutil.Script) func(context.Context) (string, error) {
			return func(ctx context.Context) (string, error) { return "running", s.Run(ctx) }
		}
		_, err := awaitDone(t.Context(), running(testutil.Always(errDown, errDown, nil)))
		testutil.Matches(t, err, retry.ErrNotDone, retry.ErrMaxElapsed)

		failing := testutil.Fails(nil, errDown, errDown, errDown)
		_, err = awaitDone(t.Context(), running(failing))
		testutil.Matches(t, err, errDown, retry.ErrMaxAttempts)
		testutil.Equal(t, "calls", failing.Calls(), 4)
	})
}

func TestPollingOutlastsALostReplyAndAnEmptyOneAndEndsWithAFailedJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		polls := 0
		got, err := awaitDone(t.Context(), func(ctx context.Context) (string, error) {
			polls++
			if polls == 1 {
				<-ctx.Done()
			}
			return map[int]string{500: "failed"}[polls], ctx.Err()
		})
		testutil.OK(t, err)
		testutil.Equal(t, "state", got, "failed")
	})
}
