package recipes

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

var userHedge = new(retry.Hedge) // one for each kind of call

func loadUser(ctx context.Context, replicas []loader) (User, error) {
	p, first := retry.Policy{Attempts: 3, AttemptTimeout: time.Second}, rand.IntN(len(replicas))
	return retry.Hedged(ctx, p, userHedge, func(ctx context.Context, n int) (User, error) {
		return replicas[(first+n)%len(replicas)](ctx)
	})
}

func TestAStalledReplicaIsPassedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalled := false
		replicas := []loader{
			func(ctx context.Context) (User, error) {
				if stalled {
					<-ctx.Done()
				}
				return 1, ctx.Err()
			},
			func(context.Context) (User, error) { return 2, nil },
		}
		answers := map[User]int{}
		for i := range 1100 {
			stalled = i >= 100
			user, err := loadUser(t.Context(), replicas)
			testutil.OK(t, err)
			answers[user]++
		}
		if answers[1] < 20 || answers[1] > 80 {
			t.Errorf("the answers of each replica: %v", answers)
		}
	})
}
