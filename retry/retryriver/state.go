package retryriver

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/riverqueue/river/rivertype"

	"github.com/retrykit/retrykit/internal/step"
)

const (
	metadataKey = "retrykit"
	mostErrors  = 25 // in a state
)

// A state is what one run leaves for the next, in the job's metadata. This is a stored
// format. A job that succeeds at once has none.
type state struct {
	Due time.Time `json:"due,omitzero"` // zero once the job has ended
	step.JobCount
	Snoozed bool `json:"snoozed,omitempty"` // the latest run asked for it

	// The runs that River has not counted, and the errors of the latest.
	Uncounted int      `json:"uncounted,omitempty"`
	Errors    []string `json:"errors,omitempty"`
}

// stateOf also reports whether the job has been run before.
func stateOf(job *rivertype.JobRow) (s state, ranBefore bool) {
	var metadata struct {
		State *state `json:"retrykit"`
	}
	if bytes.Contains(job.Metadata, []byte(metadataKey)) {
		_ = json.Unmarshal(job.Metadata, &metadata) // what is not ours counts as nothing
	}
	if metadata.State != nil {
		s = *metadata.State
	}
	if s.Due.IsZero() {
		s.Due = job.ScheduledAt
	}
	return s, metadata.State != nil || job.Attempt > 1
}

func (s *state) keepUncounted(failure error) {
	s.Uncounted++
	s.Errors = append(s.Errors, failure.Error())
	s.Errors = s.Errors[max(len(s.Errors)-mostErrors, 0):]
}

// ended returns what is kept of a job that was cancelled or discarded.
func (s *state) ended() state { return state{Uncounted: s.Uncounted, Errors: s.Errors} }
