package recipes

// The claims of docs/migration.md about the versions that most programs use.

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"testing"
	"testing/synctest"
	"time"

	avast3 "github.com/avast/retry-go"
	avast4 "github.com/avast/retry-go/v4"
	backoff4 "github.com/cenkalti/backoff/v4"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func calling(ctx context.Context, script *testutil.Script) func() error {
	return func() error { return script.Run(ctx) }
}

func TestWhatChangesWithEveryMove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := testutil.Always(fs.ErrNotExist)
		err := retry.Run(t.Context(), retry.Policy{Attempts: 0, Backoff: retry.Exponential{Base: 0, Jitter: retry.NoJitter}}, fn.Run)
		testutil.Equal(t, "attempts for a zero", fn.Calls(), 10)
		testutil.Equal(t, "the first wait for a zero", fn.Starts[1], 100*time.Millisecond)
		testutil.Matches(t, err, fs.ErrNotExist)
		testutil.Judges(t, "os.IsNotExist", os.IsNotExist, err, false)
		testutil.Equal(t, "errors.Unwrap", errors.Unwrap(err), nil)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		testutil.Matches(t, retry.Run(ctx, retry.Policy{Backoff: retry.Constant(time.Minute)}, fn.Run), context.DeadlineExceeded)
		testutil.OK(t, ctx.Err())
	})
}

func TestCenkaltiV4(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := testutil.Always(errDown)
		_ = backoff4.Retry(calling(t.Context(), fn), backoff4.WithMaxRetries(backoff4.NewExponentialBackOff(), 4))
		testutil.Equal(t, "attempts under WithMaxRetries(4)", fn.Calls(), 5)

		dead, cancel := context.WithCancel(t.Context())
		cancel()
		theirs, ours := testutil.Always(errDown), testutil.Always(errDown)
		_ = backoff4.Retry(calling(dead, theirs), backoff4.WithContext(backoff4.NewExponentialBackOff(), dead))
		_ = retry.Run(dead, retry.Policy{}, ours.Run)
		testutil.Equal(t, "their calls and ours, on a dead context", []int{theirs.Calls(), ours.Calls()}, []int{1, 0})

		fn = testutil.Always(backoff4.Permanent(errDown))
		_ = retry.Run(t.Context(), retry.Policy{}, fn.Run)
		testutil.Equal(t, "our attempts after their Permanent", fn.Calls(), 10)
	})
}

var likeCenkalti = retry.Policy{
	MaxElapsed: 15 * time.Minute,
	Backoff: retry.Exponential{
		Base: 667 * time.Millisecond, Factor: 1.5, Max: 80 * time.Second, Jitter: retry.EqualJitter,
	},
}

func TestOurWaitsMatchCenkaltisOnAverage(t *testing.T) {
	const draws, waits = 2000, 15
	var theirs, ours [waits]float64
	for range draws {
		b := backoff4.NewExponentialBackOff()
		testutil.Equal(t, "their time limit", b.MaxElapsedTime, likeCenkalti.MaxElapsed)
		for n := range waits {
			theirs[n] += b.NextBackOff().Seconds()
			ours[n] += likeCenkalti.Backoff.Delay(n+1, errDown).Seconds()
		}
	}
	for n := range waits {
		if ratio := ours[n] / theirs[n]; ratio < 0.94 || ratio > 1.06 {
			t.Errorf("wait %d is %.2f times theirs", n+1, ratio)
		}
	}
}

func TestAvastV3AndV4(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fn := testutil.Always(errDown)
		_ = avast3.Do(calling(t.Context(), fn), avast3.Attempts(0))
		testutil.Equal(t, "v3's calls under Attempts(0)", fn.Calls(), 0)

		fn = testutil.Fails(errDown, errDown)
		testutil.OK(t, avast4.Do(calling(t.Context(), fn), avast4.Attempts(0)))

		theirs, _ := avast4.DoWithData(func() (int, error) { return 7, errDown })
		ours, _ := retry.DoValue(t.Context(), retry.Policy{}, func(context.Context) (int, error) { return 7, errDown })
		testutil.Equal(t, "their value and ours, with an error", []int{theirs, ours}, []int{0, 7})

		fn = testutil.Always(avast4.Unrecoverable(errDown))
		_ = retry.Run(t.Context(), retry.Policy{}, fn.Run)
		testutil.Equal(t, "our attempts after their Unrecoverable", fn.Calls(), 10)
	})
}
