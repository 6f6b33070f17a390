package retry_test

import (
	"context"
	"errors"
	"net/url"
	"os"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestTheMessageIsOneLine(t *testing.T) {
	for want, err := range map[string]*retry.Error{
		"retry load-user: gave up after 3 attempts (attempt limit): a": {Name: "load-user", Attempts: 3, Reason: retry.ErrMaxAttempts, Last: errA},
		"retry: gave up after 1 attempt (time limit): a; b":            {Attempts: 1, Reason: retry.ErrMaxElapsed, Last: errors.Join(errA, errB)},
		"retry: gave up after 2 attempts (time limit): a; b; c":        {Attempts: 2, Reason: retry.ErrMaxElapsed, Last: errors.New("a\r\nb\rc")},
		"retry: gave up after 0 attempts (<nil>): <nil>":               {},
	} {
		testutil.Equal(t, "message", err.Error(), want)
	}
}

func TestTheMessageNamesTheCauseAndTheFailureItHid(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	_, err := retry.Do(ctx, retry.Policy{Backoff: noWait}, func(_ context.Context, attempt int) (int, bool, error) {
		if attempt == 1 {
			return 0, true, errA
		}
		cancel(errCause)
		return 0, true, errB
	})
	testutil.Equal(t, "message", err.Error(), "retry: gave up after 2 attempts (context canceled: shutting down): b; before that: a")
}

func TestEarlierHoldsAtMostNineAndIsNotUnwrapped(t *testing.T) {
	var errs []error
	for i := range 30 {
		errs = append(errs, &codeError{i})
		err := retry.Run(t.Context(), retry.Policy{Attempts: i + 1, Backoff: noWait}, testutil.Fails(errs...).Run)

		gaveUp := testutil.Holds[*retry.Error](t, err)
		testutil.Equal(t, "Earlier", gaveUp.Earlier, errs[max(i-9, 0):i])
		testutil.Equal(t, "Unwrap", gaveUp.Unwrap(), []error{errs[i], retry.ErrMaxAttempts})
	}
}

func TestTimeoutAsURLErrorAsksIt(t *testing.T) {
	for _, tc := range []struct {
		last, reason error
		want         bool
	}{
		{errA, retry.ErrMaxAttempts, false},
		{errA, retry.ErrMaxElapsed, false},
		{errA, context.Canceled, false},
		{errA, retry.ErrDeadlineTooNear, true},
		{errA, context.DeadlineExceeded, true},
		{wrap(os.ErrDeadlineExceeded), retry.ErrMaxAttempts, true},
		{retry.ErrAttemptTimeout, retry.ErrMaxAttempts, true},
	} {
		err := &url.Error{Err: &retry.Error{Last: tc.last, Reason: tc.reason}}
		testutil.Equal(t, err.Error(), err.Timeout(), tc.want)
	}
}
