package retrygrpc_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

func TestWhichRetriesAreHeld(t *testing.T) {
	const calls = 200
	throttles := retry.Policy{If: retrygrpc.Codes(codes.ResourceExhausted)}
	for name, tc := range map[string]struct {
		policy retry.Policy
		code   codes.Code
		held   bool
	}{
		"by default":        {retry.Policy{}, codes.Unavailable, true},
		"with a Budget":     {retry.Policy{Budget: &retry.Budget{Burst: 3 * calls}}, codes.Unavailable, false},
		"ResourceExhausted": {throttles, codes.ResourceExhausted, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, check := inMemory(t, tc.policy, fail(status.Error(tc.code, "no")))
			var wg sync.WaitGroup
			var held atomic.Int64
			for range calls {
				wg.Go(func() {
					err := check(t.Context())
					if status.Code(err) == tc.code && errors.Is(err, retry.ErrBudgetSpent) {
						held.Add(1)
					}
				})
				time.Sleep(50 * time.Millisecond)
			}
			wg.Wait()
			isHeld := held.Load() > calls*3/4 && s.calls() < calls*3/2
			isNotHeld := held.Load() == 0 && s.calls() == 4*calls
			if (tc.held && !isHeld) || (!tc.held && !isNotHeld) {
				t.Errorf("%s: %d sends, and %d of %d calls were held", name, s.calls(), held.Load(), calls)
			}
		})
	}
}

func TestAStreamIsNotHeld(t *testing.T) {
	opens := 0
	open := func(context.Context, int) (grpc.ServerStreamingClient[message], error) {
		opens++
		return nil, errDown
	}
	for range 10 {
		_, err := numbers(retrygrpc.Stream(t.Context(), noWait, 0, open, byNumber))
		testutil.Matches(t, err, retry.ErrMaxAttempts)
	}
	testutil.Equal(t, "opens", opens, 40)
}
