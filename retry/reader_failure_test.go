package retry_test

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestNoFailureOfAReaderMatchesEOF(t *testing.T) {
	hangUp := &url.Error{Op: "Get", Err: errors.Join(errB, io.EOF)}
	for name, tc := range map[string]struct {
		policy retry.Policy
		fail   func(ctx context.Context, cancel context.CancelCauseFunc, attempt int) error
		want   []error
	}{
		"given up on": {retry.Policy{Attempts: 3, If: retry.Is(errA, io.EOF)},
			func(context.Context, context.CancelCauseFunc, int) error { return hangUp }, []error{errB, retry.ErrMaxAttempts}},
		"refused": {retry.Policy{If: retry.Is(errA)},
			func(context.Context, context.CancelCauseFunc, int) error { return hangUp }, []error{errB}},
		"the context's cause": {retry.Policy{},
			func(_ context.Context, cancel context.CancelCauseFunc, _ int) error { cancel(io.EOF); return errB }, []error{errB, context.Canceled}},
		"the failure before a cancel": {retry.Policy{}, func(_ context.Context, cancel context.CancelCauseFunc, attempt int) error {
			if attempt == 2 {
				return hangUp
			}
			cancel(nil)
			return errC
		}, []error{errB, errC}},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			tc.policy.Backoff = noWait
			rec, attempt := testutil.Record(&tc.policy), 0
			r := newReader(ctx, t, tc.policy, func(ctx context.Context, _ int64) (io.ReadCloser, error) {
				attempt++
				if attempt == 1 {
					return io.NopCloser(iotest.ErrReader(errA)), nil
				}
				return nil, tc.fail(ctx, cancel, attempt)
			})

			_, err := r.Read(make([]byte, 1))

			testutil.Matches(t, err, append(tc.want, io.ErrUnexpectedEOF)...)
			testutil.Misses(t, err, io.EOF, errCause)
			_, isGiveUp := err.(*retry.Error)
			if isGiveUp == (name == "refused") {
				t.Errorf("got a %T: %v", err, err)
			}
			testutil.Judges(t, "As", retry.As[*url.Error](), err, name != "the context's cause")
			testutil.Equal(t, "OnDone's error", rec.Done[0].Err, err)
		})
	}

	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(io.EOF)
	_, err := retry.NewReader(ctx, retry.Policy{}, nil)
	testutil.Misses(t, err, io.EOF)
}

type slowCloser struct{ io.Reader }

func (slowCloser) Close() error { time.Sleep(3 * sec); return nil }

func TestASourcesCloseIsWaitedForOnlyWithinTheLimits(t *testing.T) {
	for name, tc := range map[string]struct {
		source                  io.Reader
		deadline, timeout, want time.Duration
	}{
		"no limit":                {iotest.ErrReader(errA), time.Hour, 0, 3 * sec},
		"the deadline":            {iotest.ErrReader(errA), 200 * ms, 0, 200 * ms},
		"the deadline, at an end": {strings.NewReader(""), 200 * ms, 0, 200 * ms},
		"AttemptTimeout":          {iotest.ErrReader(errA), time.Hour, 200 * ms, 200 * ms},
	} {
		virtual(t, name, func(t *testing.T) {
			start := time.Now()
			r := newReader(within(t, tc.deadline), t, retry.Policy{Attempts: 1, AttemptTimeout: tc.timeout},
				func(context.Context, int64) (io.ReadCloser, error) { return slowCloser{tc.source}, nil })
			_, _ = r.Read(make([]byte, 1))
			testutil.Equal(t, "time taken", time.Since(start), tc.want)
			time.Sleep(3 * sec)
		})
	}
}

func TestTheConsumersTimeDoesNotCountTowardsMaxElapsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opens := 0
		r := newReader(t.Context(), t, retry.Policy{MaxElapsed: time.Minute, Backoff: retry.Constant(25 * sec)}, func(context.Context, int64) (io.ReadCloser, error) {
			opens++
			return io.NopCloser(iotest.ErrReader(errA)), nil
		})
		var err error
		for err == nil {
			time.Sleep(2 * time.Minute)
			_, err = r.Read(make([]byte, 1))
		}
		testutil.Matches(t, err, retry.ErrMaxElapsed)
		testutil.Equal(t, "opens: at 0, 25, 50 and 60 s of the reader's own time", opens, 4)
	})
}
