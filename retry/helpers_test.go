package retry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/retry"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

var (
	errA     = errors.New("a")
	errB     = errors.New("b")
	errC     = errors.New("c")
	errCause = errors.New("shutting down")

	noWait    = retry.Constant(0)
	oneSecond = retry.Constant(sec)
)

type codeError struct{ code int }

func (e *codeError) Error() string { return fmt.Sprint("code ", e.code) }
func (e *codeError) Code() int     { return e.code }

// listError cannot be compared with ==, and shows its members only through Is and As.
type listError []error

func (l listError) Error() string        { return fmt.Sprint([]error(l)) }
func (l listError) Is(target error) bool { return errors.Is(errors.Join(l...), target) }
func (l listError) As(target any) bool   { return errors.As(errors.Join(l...), target) }

// throttled asks for a wait by its own method.
type throttled time.Duration

func (throttled) Error() string               { return "throttled" }
func (e throttled) RetryAfter() time.Duration { return time.Duration(e) }

func wrap(err error) error { return fmt.Errorf("wrapped: %w", err) }

// virtual runs a subtest in virtual time.
func virtual(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// canceledAfter returns a context with no deadline that ends with errCause after d.
func canceledAfter(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithCancelCause(t.Context())
	timer := time.AfterFunc(d, func() { cancel(errCause) })
	t.Cleanup(func() { timer.Stop() })
	return ctx
}

func seconds(ns ...int) []time.Duration {
	ds := make([]time.Duration, len(ns))
	for i, n := range ns {
		ds[i] = time.Duration(n) * sec
	}
	return ds
}

// emptyBudget returns a budget that has no retry left and earns none.
func emptyBudget() *retry.Budget {
	b := &retry.Budget{Burst: 1, Ratio: -1, PerSecond: -1}
	drain(b)
	return b
}

// drain spends all of b, and returns how many retries that was.
func drain(b *retry.Budget) (retries int) {
	p := retry.Policy{Attempts: retry.Unlimited, Backoff: noWait, Budget: b}
	_ = retry.Run(context.Background(), p, func(context.Context) error { retries++; return errA })
	return retries - 1
}

func panicOf(f func()) (recovered any) {
	defer func() { recovered = recover() }()
	f()
	return nil
}
