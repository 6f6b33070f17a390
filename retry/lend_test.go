package retry_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/adapter"
	lent "github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// A reply lists what was done to it.
type reply []string

func (r *reply) Drain(context.Context)   { *r = append(*r, "drain") }
func (r *reply) Discard(context.Context) { *r = append(*r, "discard") }

type sender func(scope *lent.Scope, n int) (lent.Reply, error)

func (s sender) Send(scope *lent.Scope, n int) (lent.Reply, error) { return s(scope, n) }

func TestSendKeepsTheLastReplyAndDiscardsTheOthers(t *testing.T) {
	replies := make([]reply, 2)
	kept, gaveUp, err := adapter.Loop.Send(t.Context(), retry.Policy{Attempts: 2, Backoff: noWait}, nil,
		sender(func(_ *lent.Scope, n int) (lent.Reply, error) { return &replies[n-1], errA }))

	testutil.Matches(t, err, errA, retry.ErrMaxAttempts)
	testutil.Equal(t, "gave up, and kept the last", gaveUp && kept == &replies[1], true)
	testutil.Equal(t, "replies", replies, []reply{{"drain", "discard"}, nil})
}

func TestSendDiscardsItsReplyOnAPanic(t *testing.T) {
	var r reply
	recovered := panicOf(func() {
		_, _, _ = adapter.Loop.Send(t.Context(), retry.Policy{If: func(error) bool { panic("boom") }}, nil,
			sender(func(*lent.Scope, int) (lent.Reply, error) { return &r, errA }))
	})
	testutil.Equal(t, "panic", recovered, "boom")
	testutil.Equal(t, "reply", r, reply{"discard"})
}

func TestBothCopiesOfAHedgedSendTimeOutTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, ended := time.Now(), make([]time.Duration, 2)
		_, _, err := adapter.Loop.Send(within(t, time.Hour), retry.Policy{Attempts: 1, AttemptTimeout: 3 * sec}, &retry.Hedge{After: sec},
			sender(func(scope *lent.Scope, n int) (lent.Reply, error) {
				<-scope.Done()
				ended[n-1] = time.Since(start)
				return nil, scope.Err()
			}))
		testutil.Matches(t, err, retry.ErrAttemptTimeout)
		testutil.Equal(t, "when each copy ended", ended, seconds(3, 3))
	})
}

func TestAVetoIsFinalWhenTheContextHasEndedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := canceledAfter(t, sec)
		var p retry.Policy
		rec := testutil.Record(&p)

		err := retry.Run(ctx, p, func(context.Context) error { <-ctx.Done(); return &lent.Veto{Why: errB, Err: errA} })

		testutil.Equal(t, "error", err, errA)
		testutil.Equal(t, "OnRetry", rec.Retries, nil)
	})
}

func TestAnAdoptedSourceIsACallOnlyIfItFails(t *testing.T) {
	rest := func(context.Context, int64) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("x")), nil }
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
			_, _ = io.ReadAll(adapter.Loop.Adopt(t.Context(), p, io.NopCloser(tc.first), rest))
			testutil.Equal(t, "OnDone", rec.Done, tc.done)
		})
	}
}
