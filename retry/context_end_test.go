package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// A worker is an attempt's work: it takes a while, unless the context that it
// derived from its own ends first, or a producer under the caller's context stops.
type worker struct {
	*rand.Rand
	caller context.Context

	mu       sync.Mutex
	finished bool    // some work has run to its end
	heard    []error // how the derived contexts ended, while the caller's was alive
}

// work returns cutShort with a nil error if the producer has stopped, as a loop
// over a channel that has been closed would.
func (w *worker) work(ctx context.Context) (cutShort bool, err error) {
	derived, cancel := context.WithCancel(ctx)
	defer cancel()
	w.mu.Lock()
	takes := time.Duration(w.IntN(1500))*ms + ms/4
	w.mu.Unlock()
	select {
	case <-time.After(takes):
	case <-w.caller.Done():
		return true, nil
	case <-derived.Done():
		err = derived.Err()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.finished = true
	} else if w.caller.Err() == nil && !w.finished { // a race's loser is rightly cancelled
		w.heard = append(w.heard, err)
	}
	return false, err
}

// forValue is work for a shape in which nil is always a success, so that fn must check.
func (w *worker) forValue(ctx context.Context) (int, error) {
	cutShort, err := w.work(ctx)
	if cutShort {
		err = w.caller.Err()
	}
	return 0, err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

var everyShape = map[string]func(context.Context, retry.Policy, *worker) error{
	"DoValue": func(ctx context.Context, p retry.Policy, w *worker) error {
		_, err := retry.DoValue(ctx, p, w.forValue)
		return err
	},
	"Until": func(ctx context.Context, p retry.Policy, w *worker) error {
		_, err := retry.Until(ctx, p, func(int) bool { return true }, w.forValue)
		return err
	},
	"Hedged": func(ctx context.Context, p retry.Policy, w *worker) error {
		_, err := retry.Hedged(ctx, p, &retry.Hedge{After: 300 * ms}, func(ctx context.Context, _ int) (int, error) { return w.forValue(ctx) })
		return err
	},
	"Batch": func(ctx context.Context, p retry.Policy, w *worker) error {
		_, err := retry.Batch(ctx, p, upTo(1), func(ctx context.Context, _ []int) (results, error) {
			_, err := w.forValue(ctx)
			return results{{Err: err}}, nil
		})
		return err
	},
	"Stream": func(ctx context.Context, p retry.Policy, w *worker) (last error) {
		for _, err := range retry.Stream(ctx, p, 0, func(ctx context.Context, _ int, _ feed) error {
			_, err := w.work(ctx)
			return err
		}) {
			last = err
		}
		return last
	},
	"NewReader": func(ctx context.Context, p retry.Policy, w *worker) error {
		r, err := retry.NewReader(ctx, p, func(ctx context.Context, _ int64) (io.ReadCloser, error) {
			return io.NopCloser(readerFunc(func([]byte) (int, error) {
				if _, err := w.work(ctx); err != nil {
					return 0, err
				}
				return 0, io.EOF
			})), nil
		})
		if err == nil {
			_, err = io.ReadAll(r)
		}
		return err
	},
}

func TestNoFailureLooksLikeAnEndAndNoTimeoutLikeACancel(t *testing.T) {
	for name, call := range everyShape {
		virtual(t, name, func(t *testing.T) {
			endings := map[string]int{}
			for seed := range uint64(testutil.Many(2000)) {
				r := rand.New(rand.NewPCG(seed, 7))
				reason := []error{context.Canceled, context.DeadlineExceeded}[r.IntN(2)]
				caller := testutil.NewLateParent(t.Context(), 100*ms)
				stop := time.AfterFunc(time.Duration(r.IntN(4000))*ms+ms/2, func() { caller.End(reason) })
				w := &worker{Rand: r, caller: caller}
				p := retry.Policy{Attempts: 2, AttemptTimeout: 600 * ms, Backoff: noWait, If: retry.Not(retry.Is(context.Canceled))}

				err := call(caller, p, w)

				stop.Stop()
				switch {
				case err == nil && !w.finished:
					t.Fatalf("seed %d: work that was cut short has succeeded", seed)
				case err != nil && caller.Err() != nil:
					testutil.Matches(t, err, reason)
				case err != nil:
					testutil.Matches(t, err, retry.ErrMaxAttempts, retry.ErrAttemptTimeout)
					testutil.Misses(t, err, context.Canceled, io.EOF)
				}
				if errors.Is(errors.Join(w.heard...), context.Canceled) {
					t.Fatalf("seed %d: the derived contexts ended in %v", seed, w.heard)
				}
				endings[fmt.Sprint(err == nil, err != nil && caller.Err() != nil)]++
			}
			testutil.Equal(t, fmt.Sprint("ways of ending: ", endings), len(endings), 3)
			time.Sleep(sec) // for the last parent's children
		})
	}
}

func TestACancelAmongAThousandSiblingsIsNoCleanEnd(t *testing.T) {
	for range testutil.Size(30, 1000) {
		ctx, cancel := context.WithCancel(t.Context())
		var cancels []context.CancelFunc
		for range 1000 {
			sibling, cancel := context.WithCancel(ctx)
			sibling.Done()
			cancels = append(cancels, cancel)
		}
		_, err := collect(t, retry.Stream(ctx, retry.Policy{}, 0, func(context.Context, int, feed) error {
			go cancel()
			for ctx.Err() == nil {
				continue
			}
			return nil
		}))
		testutil.Matches(t, err, context.Canceled)
		for _, cancel := range cancels {
			cancel()
		}
	}
}

func TestADerivedContextKeepsTheCallersCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := collect(t, retry.Stream(canceledAfter(t, sec), retry.Policy{AttemptTimeout: time.Hour}, 0, func(ctx context.Context, _ int, _ feed) error {
			derived, cancel := context.WithCancel(ctx)
			defer cancel()
			<-derived.Done()
			testutil.Equal(t, "error and cause", []error{derived.Err(), context.Cause(derived)}, []error{context.Canceled, errCause})
			return nil
		}))
		testutil.Matches(t, err, errCause)
	})
}
