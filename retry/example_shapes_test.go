package retry_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"strings"
	"testing/iotest"
	"time"

	"github.com/retrykit/retrykit/retry"
)

func ExampleStream() {
	letters := retry.Stream(context.Background(), retry.Policy{}, 0, func(_ context.Context, from int, feed *retry.Feed[string, int]) error {
		fmt.Println("reading from", from)
		for i, letter := range strings.Split("abc", "")[from:] {
			if i == 2 {
				return io.ErrUnexpectedEOF // this source breaks after two items
			}
			if !feed.Send(letter, from+i+1) {
				break
			}
		}
		return nil
	})
	for letter, err := range letters {
		fmt.Println(letter, err)
	}
	// Output:
	// reading from 0
	// a <nil>
	// b <nil>
	// reading from 2
	// c <nil>
}

func ExampleNewReader() {
	r, err := retry.NewReader(context.Background(), retry.Policy{}, func(_ context.Context, offset int64) (io.ReadCloser, error) {
		fmt.Println("opening at", offset)
		// This source fails at its second Read.
		return io.NopCloser(iotest.TimeoutReader(strings.NewReader("hello"[offset:]))), nil
	})
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	text, err := io.ReadAll(iotest.OneByteReader(io.LimitReader(r, 3)))
	fmt.Println(string(text), err)
	// Output:
	// opening at 0
	// opening at 1
	// opening at 2
	// hel <nil>
}

func ExampleBatch() {
	results, err := retry.Batch(context.Background(), retry.Policy{}, []string{"ada", "", "grace"},
		func(_ context.Context, pending []string) ([]retry.Result[int], error) {
			fmt.Printf("sending %q\n", pending)
			results := make([]retry.Result[int], len(pending))
			for i, name := range pending {
				switch {
				case name == "":
					results[i].Err = retry.Permanent(errors.New("no name"))
				case i > 0:
					results[i].Err = errors.New("throttled")
				default:
					results[i].Value = len(name)
				}
			}
			return results, nil
		})
	fmt.Println(results)
	fmt.Println(err)
	// Output:
	// sending ["ada" "" "grace"]
	// sending ["grace"]
	// [{3 <nil>} {0 no name} {5 <nil>}]
	// retry: 1 of 3 items failed, the first at index 1: no name
}

func ExampleHedged() {
	hedge := &retry.Hedge{After: 10 * time.Millisecond}
	fmt.Println(retry.Hedged(context.Background(), retry.Policy{}, hedge, func(ctx context.Context, n int) (string, error) {
		if n == 1 { // this replica has stalled
			<-ctx.Done()
			return "", ctx.Err()
		}
		return fmt.Sprint("replica ", n), nil
	}))
	// Output: replica 2 <nil>
}

func ExampleSettings() {
	flags := flag.NewFlagSet("server", flag.ContinueOnError)

	var settings retry.Settings
	flags.Var(&settings, "retry", "retry settings")

	_ = flags.Parse([]string{"-retry", "base=200ms, AttemptTimeout = 2S"})
	fmt.Println(settings)
	fmt.Println(settings.Set("max=10"))
	// Output:
	// base=200ms attempt-timeout=2s
	// retry: invalid policy: setting "max=10": want a duration with its unit and no space, such as 200ms, 1s or 1m30s
}

func ExampleInBatches() {
	busy := true
	results, err := retry.InBatches(context.Background(), retry.Policy{}, []string{"a", "b", "c", "d", "e"}, 2,
		func(_ context.Context, pending []string) ([]retry.Result[int], error) {
			fmt.Println("sending", pending)
			results := make([]retry.Result[int], len(pending))
			if busy {
				results[0].Err, busy = errors.New("throttled"), false
			}
			return results, nil
		})
	fmt.Println(len(results), err)
	// Output:
	// sending [a b]
	// sending [c d]
	// sending [e]
	// sending [a]
	// 5 <nil>
}

func ExampleSettings_Apply() {
	var config struct{ Retry retry.Settings }
	_ = json.Unmarshal([]byte(`{"retry": {"attempts": 5}}`), &config)

	policy, err := config.Retry.Apply(retry.Policy{Attempts: 3, AttemptTimeout: time.Second})
	fmt.Println(policy.Attempts, policy.AttemptTimeout, err)
	// Output: 5 1s <nil>
}

func ExampleSettings_Type() {
	fmt.Println(new(retry.Settings).Type())
	// Output: retry
}

// Setting a value does no harm twice, so a lost reply may be retried.
func ExampleIdempotent() {
	replies := []error{fmt.Errorf("no reply: %w", retry.ErrOutcomeUnknown), nil}
	attempts, err := retry.Do(context.Background(), retry.Policy{}, func(_ context.Context, attempt int) (int, bool, error) {
		return attempt, true, retry.Idempotent(replies[attempt-1])
	})
	fmt.Println(attempts, err)
	// Output: 2 <nil>
}
