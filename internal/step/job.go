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

// A FinalConflict is true if a 409 cannot mean "still running": the request
// had no key, or the server forbade a retry. An error reports one by embedding it.
type FinalConflict bool

func (f FinalConflict) isFinalConflict() bool { return bool(f) }

// IsFinalConflict returns the FinalConflict that err itself embeds, or false.
func IsFinalConflict(err error) bool {
	e, ok := err.(interface{ isFinalConflict() bool })
	return ok && e.isFinalConflict()
}
