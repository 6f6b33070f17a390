package retry_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	marker "github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestBothCopiesOfARaceTimeOutTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, ended := time.Now(), make([]time.Duration, 2)
		_, err := retry.Hedged(within(t, time.Hour), retry.Policy{Attempts: 1, AttemptTimeout: 3 * sec}, &retry.Hedge{After: sec},
			func(ctx context.Context, n int) (int, error) {
				<-ctx.Done()
				ended[n-1] = time.Since(start)
				return 0, ctx.Err()
			})
		testutil.Matches(t, err, retry.ErrAttemptTimeout)
		testutil.Equal(t, "when each copy ended", ended, seconds(3, 3))
	})
}

func TestAVetoIsFinalWhenTheContextHasEndedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := canceledAfter(t, sec)
		var p retry.Policy
		rec := testutil.Record(&p)

		err := retry.Run(ctx, p, func(context.Context) error {
			<-ctx.Done()
			return &marker.Failure{Forbidden: true, Why: errB, Err: errA}
		})

		testutil.Equal(t, "error", err, errA)
		testutil.Equal(t, "OnRetry", rec.Retries, nil)
	})
}

func TestASourceThatIsAlreadyOpenIsACallOnlyIfItFails(t *testing.T) {
	for name, tc := range map[string]struct {
		first io.Reader
		done  []retry.Event
	}{
		"whole":   {strings.NewReader("x"), nil},
		"resumed": {iotest.ErrReader(errA), []retry.Event{{Attempt: 2}}},
		"final":   {iotest.ErrReader(errB), []retry.Event{{Attempt: 1, Err: errB}}},
	} {
		virtual(t, name, func(t *testing.T) {
			p := retry.Policy{If: retry.Is(errA), Backoff: noWait}
			rec := testutil.Record(&p)
			sources := []io.ReadCloser{marker.AlreadyOpen{ReadCloser: io.NopCloser(tc.first)}, io.NopCloser(strings.NewReader("x"))}
			_, _ = io.ReadAll(newReader(t.Context(), t, p, func(context.Context, int64) (io.ReadCloser, error) {
				next := sources[0]
				sources = sources[1:]
				return next, nil
			}))
			testutil.Equal(t, "OnDone", rec.Done, tc.done)
		})
	}
}

func TestAVetoIsNoAnswerInARaceButStopsTheRetries(t *testing.T) {
	veto := &marker.Failure{Forbidden: true, Err: errA}
	for name, tc := range map[string]struct {
		runs []run
		want error
		asks bool
	}{
		"the first is healthy":  {[]run{{5 * sec, nil}, {ms, veto}}, nil, false},
		"the first fails later": {[]run{{5 * sec, errB}, {ms, veto}}, errB, false},
		"the veto comes later":  {[]run{{2 * sec, throttled(time.Hour)}, {5 * sec, veto}}, errA, true},
		"If refuses it too":     {[]run{{5 * sec, nil}, {ms, &marker.Failure{Forbidden: true, Err: errC}}}, errC, false},
	} {
		virtual(t, name, func(t *testing.T) {
			p := retry.Policy{If: retry.Not(retry.Is(errC))}
			rec := testutil.Record(&p)
			_, err := retry.Hedged(t.Context(), p, &retry.Hedge{After: sec}, running(tc.runs...))
			testutil.Matches(t, err, tc.want)
			delay, _ := retry.Policy{}.Next(1, err)
			testutil.Equal(t, "retries", rec.Retries, nil)
			testutil.Judges(t, "GaveUp", retry.GaveUp, err, false)
			if (delay >= time.Hour) != tc.asks {
				t.Errorf("%v asks for %v", err, delay)
			}
		})
	}
}

func TestACancelAfterOneCopysVetoIsStillACancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := retry.Hedged(canceledAfter(t, time.Minute), retry.Policy{}, &retry.Hedge{After: sec}, running(run{time.Hour, nil}, run{ms, &marker.Failure{Forbidden: true, Err: errA}}))
		testutil.Matches(t, err, context.Canceled, errCause)
	})
}

func TestACleanupRunsOnlyBeforeARetryAndCountsTowardsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cleanups := 0
		fn := testutil.Always(&marker.Failure{Err: errA, BeforeRetry: func() { cleanups++; time.Sleep(2 * sec) }})
		err := retry.Run(t.Context(), retry.Policy{Attempts: 3, Backoff: retry.Schedule(seconds(0, 5))}, fn.Run)
		testutil.Equal(t, "the last failure", testutil.Holds[*retry.Error](t, err).Last, errA)
		testutil.Equal(t, "cleanups", cleanups, 2)
		testutil.Equal(t, "starts", fn.Starts, seconds(0, 2, 7))
	})
}
