//go:build long

package batches

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/daemon"
	"github.com/retrykit/retrykit/retry"
)

var failedDial = retry.Code(func(e *net.OpError) string { return e.Op }, "dial")

// incrementAll needs a client with MaxRetries: -1.
func incrementAll(ctx context.Context, p retry.Policy, client *redis.Client, keys []string) ([]retry.Result[int64], error) {
	neverSent := retry.Any(failedDial, retry.Is(redis.ErrPoolTimeout))
	p.If = retry.Any(neverSent, func(err error) bool { return redis.HasErrorPrefix(err, "OOM") || redis.HasErrorPrefix(err, "LOADING") })
	return retry.Batch(ctx, p, keys, func(ctx context.Context, pending []string) ([]retry.Result[int64], error) {
		pipe, commands := client.Pipeline(), make([]*redis.IntCmd, len(pending))
		for i, key := range pending {
			commands[i] = pipe.Incr(ctx, key)
		}
		_, err := pipe.Exec(ctx)
		if neverSent(err) {
			return nil, err
		}
		if _, answered := errors.AsType[redis.Error](err); err != nil && !answered {
			return nil, fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, err)
		}
		if err != nil && !slices.ContainsFunc(commands, func(c *redis.IntCmd) bool { return c.Err() != nil }) {
			return nil, err // a refused handshake, which go-redis may not put on the commands
		}
		results := make([]retry.Result[int64], len(pending))
		for i, command := range commands {
			results[i].Value, results[i].Err = command.Result()
		}
		return results, nil // not Exec's error, which is only the first command's that failed
	})
}

// fillsUp has Redis run out of memory after the first two commands of the first pipeline.
type fillsUp struct{ done bool }

func (*fillsUp) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (*fillsUp) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (f *fillsUp) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		if !f.done && commands[0].Name() == "incr" {
			f.done = true
			commands = slices.Insert(slices.Clone(commands), 2, redis.Cmder(redis.NewStatusCmd(ctx, "config", "set", "maxmemory", "1")))
		}
		return next(ctx, commands)
	}
}

func TestARedisPipeline(t *testing.T) {
	program, s := daemon.Program(t, "redis-server", "redis-server", "/usr/bin"), daemon.New(t)
	s.Serve(t, "Ready to accept", os.Kill, program, "--bind", "127.0.0.1", "--port", s.Port, "--save", "")
	ctx := t.Context()
	connect := func(addr string) *redis.Client {
		client := redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1, DialerRetries: 1})
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	client, keys := connect(s.Addr), []string{"a", "text", "b", "c"}
	testutil.OK(t, client.Set(ctx, "text", "no number", 0).Err())
	client.AddHook(new(fillsUp))
	retries := 0
	p := retry.Policy{OnRetry: func(context.Context, retry.Event) {
		retries++
		testutil.OK(t, client.ConfigSet(ctx, "maxmemory", "0").Err())
	}}

	results, err := incrementAll(ctx, p, client, keys)

	testutil.Equal(t, "results", results, []retry.Result[int64]{{Value: 1}, {Err: testutil.Holds[redis.Error](t, err)}, {Value: 1}, {Value: 1}})
	testutil.Equal(t, "stored", client.MGet(ctx, keys...).Val(), []any{"1", "no number", "1", "1"})
	testutil.Equal(t, "retries", retries, 1)

	_, err = incrementAll(ctx, retry.Policy{Attempts: 2}, connect(testutil.RefusingAddr(t)), keys)
	testutil.Matches(t, err, retry.ErrMaxAttempts)
	testutil.Misses(t, err, retry.ErrOutcomeUnknown)

	stranger := redis.NewClient(&redis.Options{Addr: s.Addr, MaxRetries: -1, Username: "nobody", Password: "made-up"})
	defer stranger.Close()
	results, _ = incrementAll(ctx, p, stranger, keys)
	testutil.Says(t, results[0].Err, "WRONGPASS")

	// The cut comes after the handshake's replies and before the last INCR's.
	many := slices.Repeat([]string{"lost"}, 2000)
	results, _ = incrementAll(ctx, p, connect(testutil.NewProxy(t, s.Addr, testutil.RandomPlan(0, 1, 2000, 2000, testutil.Cut)).Addr), many)
	testutil.Matches(t, results[len(many)-1].Err, retry.ErrOutcomeUnknown)
	applied, _ := client.Get(ctx, "lost").Int()
	testutil.AtLeast(t, "applied", applied, 1)
	testutil.AtMost(t, "applied", applied, len(many))
}
