package recipes

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

type Users interface {
	Load(ctx context.Context, id int) (User, error)
	Rename(ctx context.Context, id int, name string) error
}

type retryingUsers struct {
	inner  Users // each of its methods is one whole transaction
	policy retry.Policy
}

func (r retryingUsers) Load(ctx context.Context, id int) (User, error) {
	return retry.DoValue(ctx, r.policy, func(ctx context.Context) (User, error) { return r.inner.Load(ctx, id) })
}

func (r retryingUsers) Rename(ctx context.Context, id int, name string) error {
	return retry.Run(ctx, r.policy, func(ctx context.Context) error { return r.inner.Rename(ctx, id, name) })
}

type scriptedUsers struct{ *testutil.Script }

func (s scriptedUsers) Load(ctx context.Context, id int) (User, error)    { return User(id), s.Run(ctx) }
func (s scriptedUsers) Rename(ctx context.Context, _ int, _ string) error { return s.Run(ctx) }

func TestADecoratorRetriesEachMethodUnderOnePolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stale := &StaleVersionError{}
		script := testutil.Fails(stale, nil, stale, retry.ErrOutcomeUnknown)
		var users Users = retryingUsers{scriptedUsers{script}, onStaleVersion}

		user, err := users.Load(t.Context(), 7)
		testutil.OK(t, err)
		testutil.Equal(t, "user", user, 7)
		testutil.Matches(t, users.Rename(t.Context(), 7, "Ann"), retry.ErrOutcomeUnknown)
		testutil.Equal(t, "calls", script.Calls(), 4)
	})
}
