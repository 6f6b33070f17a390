package step

import (
	"context"
	"time"
)

// A Policy is a retry.Policy.
type Policy interface{ Validate() error }

// Decide has the loop judge a run of job that ended in failure, which may be nil. It
// never waits. It tells the log and the hooks, leaves its decision in job, and returns
// the run's error. Package retry sets it.
var Decide func(ctx context.Context, p Policy, job *Job, failure error) error

// A Job is a call that a queue makes one attempt at a time. The loop goes on from the
// Job's count, and leaves the wait before a retry to the queue.
type Job struct {
	Began time.Time
	Runs  int // before this one
	Count JobCount

	// Unclear says that the run's error does not show whether the run was applied. It counts
	// as if it may have been, unless the policy takes the error for an answer.
	Unclear bool

	// What the loop has decided.
	Again  bool
	Wait   time.Duration
	Reason error // why it gave up, if it did
}

// A JobCount is what the loop keeps from one attempt to the next. retryriver stores it.
type JobCount struct {
	Failures     int           `json:"failures,omitempty"`
	OfPolicy     int           `json:"of_policy,omitempty"`
	OfRule       []int         `json:"of_rule,omitempty"`
	LastProgress time.Duration `json:"last_progress,omitempty"`
	Warned       time.Duration `json:"warned,omitempty"`
	MaybeApplied bool          `json:"in_doubt,omitempty"`
}

// A KeyedStatus is what retryriver, which knows of sends in earlier runs, must know of a
// response's request. An error reports one by embedding it.
type KeyedStatus struct{ facts keyedFacts }

type keyedFacts struct{ hadNoKey, forbidsRetry bool }

// NewKeyedStatus takes whether the request had an idempotency key, and whether the server forbade a retry.
func NewKeyedStatus(keyed, forbidsRetry bool) KeyedStatus {
	return KeyedStatus{keyedFacts{!keyed, forbidsRetry}}
}

func (k KeyedStatus) keyedFacts() keyedFacts { return k.facts }

// ReadKeyedStatus returns what err itself embeds.
func ReadKeyedStatus(err interface{ keyedFacts() keyedFacts }) (keyed, forbidsRetry bool) {
	facts := err.keyedFacts()
	return !facts.hadNoKey, facts.forbidsRetry
}
