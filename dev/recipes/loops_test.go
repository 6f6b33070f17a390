package recipes

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

type PutBatch func(ctx context.Context, items []string) (unprocessed []string, err error)

// putAll returns the items that were not stored.
func putAll(ctx context.Context, put PutBatch, items []string) ([]string, error) {
	noneLeft := func(left []string) bool { return len(left) == 0 }
	_, err := retry.Until(ctx, retry.Policy{If: retry.Transient}, noneLeft, func(ctx context.Context) ([]string, error) {
		left, err := put(ctx, items)
		if err == nil {
			items = left
		}
		return items, err
	})
	return items, err
}

func TestOnlyTheRestOfABatchIsSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stored []string
		faults := testutil.Fails(nil, io.ErrUnexpectedEOF)
		left, err := putAll(t.Context(), func(ctx context.Context, items []string) ([]string, error) {
			if err := faults.Run(ctx); err != nil {
				return nil, err
			}
			if items[0] == "poison" {
				return items, nil
			}
			stored = append(stored, items[0])
			return items[1:], nil
		}, []string{"a", "b", "c", "poison"})

		testutil.Matches(t, err, retry.ErrNotDone)
		testutil.Equal(t, "stored and left", [][]string{stored, left}, [][]string{{"a", "b", "c"}, {"poison"}})
	})
}

func awaitDone(ctx context.Context, state func(context.Context) (string, error)) (string, error) {
	poll := retry.Policy{Backoff: retry.Constant(5 * time.Second), MaxElapsed: time.Hour, If: retry.Any()}
	eachPoll := retry.Policy{Attempts: 3}
	return retry.Until(ctx, poll, func(s string) bool { return s == "done" }, func(ctx context.Context) (string, error) {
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

var errStreamEnded = errors.New("the stream ended")

// keepConsuming reconnects until ctx ends, or 10 sessions in a row are short.
func keepConsuming(ctx context.Context, session func(context.Context) error) error {
	return retry.Run(ctx, retry.Policy{Backoff: retry.Exponential{Base: time.Second}}, func(ctx context.Context) error {
		start := time.Now()
		err := session(ctx)
		if err == nil {
			err = errStreamEnded
		}
		if time.Since(start) > time.Minute {
			return retry.Progress(err)
		}
		return err
	})
}

func TestAConsumerReconnectsForAsLongAsItsSessionsLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Hour)
		defer cancel()
		healthy := testutil.Always(nil, errDown)
		healthy.Takes = time.Hour
		testutil.Matches(t, keepConsuming(ctx, healthy.Run), context.DeadlineExceeded)
		testutil.Equal(t, "long sessions", healthy.Calls(), 100)

		flapping := testutil.Fails()
		testutil.Matches(t, keepConsuming(t.Context(), flapping.Run), errStreamEnded, retry.ErrMaxAttempts)
		testutil.Equal(t, "short sessions", flapping.Calls(), 10)
	})
}
