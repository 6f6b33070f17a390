package unit

import (
	"database/sql"
	"time"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

const (
	seconds = 30
	tick    = 5 * time.Nanosecond
)

func wrong(s struct{ retry.Policy }) {
	_ = retry.Policy{
		Backoff:        retry.Constant(5), // want "5 is 5 nanoseconds here: give it a unit, as in 5 . time.Second"
		AttemptTimeout: seconds,           // want "seconds is 30 nanoseconds"
		MaxElapsed:     2 * 60,            // want "is 120 nanoseconds"
		MaxRetryAfter:  time.Duration(1),  // want "is 1 nanoseconds"
	}
	_ = &retry.Exponential{Base: 100, Max: 999} // want "100 is" "999 is"
	_ = []*retry.Hedge{{After: 50}}             // want "50 is"
	_ = retry.Schedule{0, 1, time.Second}       // want "1 is"
	_ = retry.After(3, nil)                     // want "3 is"
	s.MaxElapsed = 10.0                         // want "10.0 is 10"
	var c retry.Constant = 7                    // want "7 is"
	c = retry.Constant(8)                       // want "8 is"
	_ = c
}

type other struct{ Base, Max time.Duration }

func right(n time.Duration, p retry.Policy) {
	_ = retry.Policy{Attempts: 5, Backoff: retry.Constant(0), AttemptTimeout: 5 * time.Nanosecond, MaxElapsed: 1000, MaxRetryAfter: -1}
	_ = retry.Exponential{Base: tick, Max: n, Factor: 2, Jitter: 1}
	_ = retry.Constant(5) * retry.Constant(time.Second)
	_ = retry.Budget{Burst: 5, Ratio: 1}
	_ = retry.Event{Delay: 5}
	_ = other{Base: 5, Max: 5}
	p.MaxElapsed *= 2
}

var (
	_ = retrysql.NewLedger(retrysql.SQLite, 72, nil, (*sql.Tx).QueryRowContext) // want "72 is 72 nanoseconds"
	_ = retrysql.NewLedger(retrysql.SQLite, 72*time.Hour, nil, (*sql.Tx).QueryRowContext)
)
