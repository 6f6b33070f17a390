// Batch loads 500 records, one of them poisoned, into a service that takes 20 a
// round.
//
//	batch -retry "attempts=5 base=50ms"
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/retrykit/retrykit/retry"
)

var (
	errThrottled = errors.New("throttled")
	errMalformed = errors.New("malformed record")
)

func main() {
	settings := retry.Settings{Policy: retry.Policy{
		If:      retry.Is(errThrottled),
		Backoff: retry.Exponential{Base: 20 * time.Millisecond},
	}}
	flag.Var(&settings, "retry", "the retry `settings`, such as \"attempts=5 base=50ms\"")
	flag.Parse()
	load(context.Background(), settings.Policy)
}

func load(ctx context.Context, policy retry.Policy) {
	records := make([]string, 500)
	for i := range records {
		records[i] = fmt.Sprint("record ", i)
	}
	store := &service{poisoned: records[137], stored: map[string]int{}}

	results, _ := retry.Batch(ctx, policy, records, store.put)
	for i, result := range results {
		if result.Err != nil {
			fmt.Printf("%s: %v\n", records[i], result.Err)
		}
	}
	fmt.Printf("%d records stored, in %d writes\n", len(store.stored), store.writes)
}

// service stands for a bulk API.
type service struct {
	poisoned       string
	stored         map[string]int // each record's ID
	rounds, writes int
}

func (s *service) put(_ context.Context, records []string) ([]retry.Result[int], error) {
	results, taken := make([]retry.Result[int], len(records)), 0
	for i, record := range records {
		switch {
		case taken == 20:
			results[i].Err = errThrottled
		case record == s.poisoned:
			results[i].Err = errMalformed
		default:
			taken++
			s.writes++
			s.stored[record], results[i].Value = s.writes, s.writes
		}
	}
	s.rounds++
	fmt.Printf("round %d: sent %d, stored %d\n", s.rounds, len(records), taken)
	return results, nil
}
