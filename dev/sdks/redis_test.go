//go:build long

package sdks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/daemon"
	"github.com/retrykit/retrykit/retry"
)

// The recipe of docs/clients.md.

type store struct {
	client *redis.Client
	host   retry.Host
}

func newStore(addr string) *store {
	return &store{client: redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1, DialerRetries: 1, ContextTimeoutEnabled: true})}
}

// notRun matches the errors which show that Redis did not run the command, and may later.
var notRun = retry.Any(
	retry.Code(func(e *net.OpError) string { return e.Op }, "dial"),
	retry.Is(redis.ErrPoolTimeout),
	redis.IsLoadingError, redis.IsTryAgainError, redis.IsMasterDownError, redis.IsMaxClientsError,
)

func (s *store) get(ctx context.Context, key string) (string, error) {
	p := retry.Policy{Host: &s.host, If: retry.Any(notRun, retry.Transient, retry.Is(io.EOF))}
	return retry.DoValue(ctx, p, func(ctx context.Context) (string, error) { return s.client.Get(ctx, key).Result() })
}

func (s *store) incr(ctx context.Context, key string) (int64, error) {
	return retry.DoValue(ctx, retry.Policy{Host: &s.host, If: notRun}, func(ctx context.Context) (int64, error) {
		n, err := s.client.Incr(ctx, key).Result()
		if _, answered := errors.AsType[redis.Error](err); err != nil && !answered && !notRun(err) {
			return 0, fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, err)
		}
		return n, err
	})
}

func startRedis(t *testing.T) *daemon.Server {
	program, s := daemon.Program(t, "redis-server", "redis-server", "/usr/bin"), daemon.New(t)
	return s.Serve(t, "Ready to accept", os.Kill, program, "--bind", "127.0.0.1", "--port", s.Port, "--save", "")
}

func TestNoINCRIsAppliedTwiceThroughCuts(t *testing.T) {
	const calls = 500
	server := startRedis(t)
	direct := newStore(server.Addr)
	cutting := func() string {
		return testutil.NewProxy(t, server.Addr, testutil.RandomPlan(1, retry.Unlimited, 400, 600, testutil.Cut, testutil.Abort)).Addr
	}
	ours, stock := newStore(cutting()), redis.NewClient(&redis.Options{Addr: cutting()})
	defer func() { testutil.OK(t, errors.Join(direct.client.Close(), ours.client.Close(), stock.Close())) }()

	var unknown, stocksRepeats int
	for i := range calls {
		key := fmt.Sprint("ours", i)
		_, err := ours.incr(t.Context(), key)
		if err != nil {
			testutil.Matches(t, err, retry.ErrOutcomeUnknown)
			unknown++
		}
		count, readErr := ours.get(t.Context(), key)
		if count != "1" && (err == nil || readErr != redis.Nil) {
			t.Errorf("after %v, the count is %q, %v", err, count, readErr)
		}
		if n, _ := stock.Incr(t.Context(), fmt.Sprint("stock", i)).Result(); n > 1 {
			stocksRepeats++
		}
	}
	t.Logf("of %d calls, the recipe reported %d as unknown, and the stock client applied %d twice", calls, unknown, stocksRepeats)
	testutil.AtLeast(t, "unknown outcomes", unknown, 1)
	testutil.AtLeast(t, "INCRs that the stock client applied twice", stocksRepeats, 1)

	testutil.OK(t, direct.client.Set(t.Context(), "text", "no number", 0).Err())
	_, err := direct.incr(t.Context(), "text")
	testutil.Misses(t, err, retry.ErrOutcomeUnknown, retry.ErrMaxAttempts)
}

func TestTheStoreOutlastsARestartAndKnowsThatRedisIsDown(t *testing.T) {
	server := startRedis(t)
	s := newStore(server.Addr)
	defer s.client.Close()
	server.Stop(t)
	const callers = 20
	var calls sync.WaitGroup
	for range callers {
		calls.Go(func() {
			_, err := s.incr(t.Context(), "n")
			testutil.Equal(t, "error", err, nil)
		})
	}
	testutil.Eventually(t, "the host is down", s.host.Down)
	server.Start(t)
	calls.Wait()
	count, err := s.get(t.Context(), "n")
	testutil.OK(t, err)
	testutil.Equal(t, "count", count, fmt.Sprint(callers))
}
