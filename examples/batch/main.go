// Batch loads 500 records, one of them poisoned, into a service that takes at
// most 50 per call, and throttles all but 40 of them.
//
//	batch -retry "attempts=5 base=50ms"
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/retrykit/retrykit/retry"
)

const sizeLimit, capacity = 50, 40

var (
	errTooMany   = errors.New("too many records in one call")
	errThrottled = errors.New("throttled")
	errMalformed = errors.New("malformed record")
)

func main() {
	var settings retry.Settings
	flag.Var(&settings, "retry", "the retry `settings`, such as \"attempts=5 base=50ms\"")
	flag.Parse()
	policy, err := settings.Apply(retry.Policy{
		If:      retry.Is(errThrottled),
		Backoff: retry.Exponential{Base: 20 * time.Millisecond},
	})
	if err != nil {
		log.Fatal(err)
	}
	load(context.Background(), policy)
}

func load(ctx context.Context, policy retry.Policy) {
	records := make([]string, 500)
	for i := range records {
		records[i] = fmt.Sprint("record ", i)
	}
	store := &service{poisoned: records[137], stored: map[string]int{}}

	results, _ := retry.InBatches(ctx, policy, records, sizeLimit, store.put)
	for i, result := range results {
		if result.Err != nil {
			fmt.Printf("%s: %v\n", records[i], result.Err)
		}
	}
	fmt.Printf("%d records stored, in %d writes\n", len(store.stored), store.writes)
}

// service stands for a bulk API.
type service struct {
	poisoned      string
	stored        map[string]int // each record's ID
	calls, writes int
}

func (s *service) put(_ context.Context, records []string) ([]retry.Result[int], error) {
	if len(records) > sizeLimit {
		return nil, errTooMany
	}
	results, taken := make([]retry.Result[int], len(records)), 0
	for i, record := range records {
		switch {
		case taken == capacity:
			results[i].Err = errThrottled
		case record == s.poisoned:
			results[i].Err = errMalformed
		default:
			taken++
			s.writes++
			s.stored[record], results[i].Value = s.writes, s.writes
		}
	}
	s.calls++
	fmt.Printf("call %d: sent %d, stored %d\n", s.calls, len(records), taken)
	return results, nil
}
