package retrytest_test

// This file tests what a user reads when a rehearsal fails, in a process of its own.

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry/retrytest"
)

var failing = map[string]func(context.Context, *retrytest.Stage) (string, error){
	"duplicate": loop{noKey: true}.pay,
	"no call":   func(context.Context, *retrytest.Stage) (string, error) { return "", nil },
	"fails":     func(context.Context, *retrytest.Stage) (string, error) { return "", errors.New("out of stock") },
	"hangs":     func(context.Context, *retrytest.Stage) (string, error) { select {} },
	"too many calls": func(ctx context.Context, s *retrytest.Stage) (string, error) {
		_, err := manyCalls(251, new(int))(ctx, s)
		return "", err
	},
	"blocks": afterAFailure(func() { select {} }),
	"deadlocks": afterAFailure(func() {
		var mu sync.Mutex
		for range 2 {
			mu.Lock()
		}
	}),
	"spins": afterAFailure(func() {
		for {
			runtime.Gosched()
		}
	}),
}

func afterAFailure(then func()) func(context.Context, *retrytest.Stage) (string, error) {
	return func(ctx context.Context, s *retrytest.Stage) (string, error) {
		reply, err := fetch(ctx, s.Client(shop()), "GET", "/cart", "")
		if err != nil {
			then()
		}
		return reply, err
	}
}

// TestPay is the user's test.
func TestPay(t *testing.T) {
	name := os.Getenv("RETRYTEST_SCENARIO")
	if name == "" {
		t.Skip("only outputOf runs it")
	}
	retrytest.Rehearse(t, failing[name])
}

func outputOf(t *testing.T, scenario, pattern string) string {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run", pattern, "-test.v", "-test.timeout", "2m")
	cmd.Env = append(os.Environ(), "RETRYTEST_SCENARIO="+scenario)
	output, err := cmd.CombinedOutput()
	testutil.Equal(t, "exit code", testutil.Holds[*exec.ExitError](t, err).ExitCode(), 1)
	return string(output)
}

func TestAFailureSaysWhatHappenedAndHowToRepeatIt(t *testing.T) {
	t.Parallel()
	const flag = "TestPay/POST_orders_id_pay/lost$"
	testutil.Contains(t, "output", outputOf(t, "duplicate", "^TestPay$"),
		"duplicate: POST /orders/{id}/pay was handled, but its reply was lost.", "was applied twice, and with no fault once",
		"+0s  POST /orders/{id}/pay: ", "+1s  POST", "Usual cure: Send the same idempotency key", "go test -run '"+flag+"'")
	alone := outputOf(t, "duplicate", flag)
	testutil.Equal(t, "runs under that flag", strings.Count(alone, "=== RUN   TestPay/POST_orders_id_pay/"), 1)
}

func TestAScenarioThatCannotBeJudgedEndsWithAMessage(t *testing.T) {
	t.Parallel()
	for scenario, want := range map[string][]string{
		"no call":        {"makes no call through the stage"},
		"fails":          {"with no fault, the scenario fails: out of stock"},
		"hangs":          {"with no fault, the scenario hangs"},
		"too many calls": {"more than 250 calls"},
		"blocks":         {"endless: GET /cart could not connect", "still waiting"},
		"deadlocks":      {"endless: GET /cart could not connect", "waits for a mutex (at failure_test.go:", "-run 'TestPay/GET_cart/refused'"},
		"spins":          {"endless: GET /cart could not connect", "It spins", "(at failure_test.go:", "an earlier run never ended"},
	} {
		t.Run(scenario, func(t *testing.T) {
			if scenario == "spins" {
				testutil.Long(t)
			}
			t.Parallel()
			testutil.Contains(t, "output", outputOf(t, scenario, "^TestPay$//(refused|503)"), want...)
		})
	}
}
