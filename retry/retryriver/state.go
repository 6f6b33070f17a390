package retryriver

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"github.com/riverqueue/river/rivertype"

	"github.com/retrykit/retrykit/internal/step"
)

const (
	metadataKey = "retrykit"
	mostErrors  = 25      // in a state
	mostText    = 4 << 10 // of each, in bytes
)

// A state is what one run leaves for the next, in the job's metadata. This is a stored
// format. A job that succeeds at once has none.
type state struct {
	// Due is when the first run that failed or was cut off began. Other times count from
	// it. It is zero before that run, and once the job has ended.
	Due time.Time `json:"due,omitzero"`
	step.JobCount

	// The runs that River has not counted, and the errors of the latest.
	Uncounted int      `json:"uncounted,omitempty"`
	Errors    []string `json:"errors,omitempty"`

	// Only version 1 wrote this: the latest run asked for a snooze.
	Snoozed bool `json:"snoozed,omitempty"`

	// The rest is new in version 2.

	Job     int64          `json:"job,omitempty"`     // the ID, since metadata may be copied to another job
	Attempt int            `json:"attempt,omitempty"` // River's count, once the latest run had been stored
	Next    time.Duration  `json:"next,omitempty"`    // when the next run was planned for
	Sent    *time.Duration `json:"sent,omitempty"`    // when the first run that may have been applied began
	Failure *failure       `json:"failure,omitempty"` // set while OnFailure is yet to succeed

	// Key is set once the job has ended with an unknown outcome. It is for the operator
	// to look up. A later answer does not settle that outcome, since the key may be forgotten.
	Key string `json:"unknown_key,omitempty"`
}

// A history is a state, with what the job's row shows to have happened since it was stored.
type history struct {
	state
	ranBefore    bool
	startsAfresh bool // an operator has asked for that, and it is not stored yet
	wasCut       bool // a run has stored nothing, as one that is killed does not
}

// historyOf takes a job that is running.
func historyOf(job *rivertype.JobRow) history {
	var metadata struct {
		State *state `json:"retrykit"`
	}
	if bytes.Contains(job.Metadata, []byte(metadataKey)) {
		_ = json.Unmarshal(job.Metadata, &metadata) // what is not ours counts as nothing
	}
	var h history
	stored := metadata.State
	isCurrent := stored != nil && stored.Job != 0 && stored.Job == job.ID
	switch {
	case isCurrent:
		h.state = *stored
	case stored != nil && stored.Job == 0 && stored.Failures <= job.Attempt-1+stored.Uncounted:
		h.state = fromVersion1(*stored, job)
	default: // there is none, or it is another job's
		stored = nil
	}
	h.ranBefore = stored != nil || job.Attempt > 1
	h.wasCut = job.Attempt > h.Attempt+1
	if h.wasCut && h.Failure == nil {
		h.noteSend(job.ScheduledAt) // which NextRetry has made the start of that run
	}
	if isCurrent && h.wasRetriedByOperator(job) {
		h.state = h.ended(job)
		h.startsAfresh = true
	}
	return h
}

// fromVersion1 adds what that version did not store, on the safe side.
func fromVersion1(s state, job *rivertype.JobRow) state {
	s.Attempt = job.Attempt - 1
	if _, rescued := latestRescue(job); rescued {
		s.Attempt--
	}
	if s.Snoozed && s.Failures == 0 {
		s.Due = time.Time{}
	}
	s.Snoozed = false
	if !s.Due.IsZero() {
		s.noteSend(s.Due.Add(s.LastProgress))
	}
	return s
}

// latestRescue returns when River's rescuer took the job back, if that is its latest error.
func latestRescue(job *rivertype.JobRow) (at time.Time, found bool) {
	if len(job.Errors) == 0 {
		return at, false
	}
	latest := job.Errors[len(job.Errors)-1]
	return latest.At, strings.HasPrefix(latest.Error, "Stuck job rescued")
}

// wasRetriedByOperator reports whether the job is due much later than was planned. A late
// queue does not change when a job is due. Only an operator's retry does, as after a cancel.
func (h *history) wasRetriedByOperator(job *rivertype.JobRow) bool {
	planned := h.Due.Add(h.Next)
	isKnown := !h.Due.IsZero()
	if h.wasCut {
		planned, isKnown = latestRescue(job)
	}
	return isKnown && job.ScheduledAt.Sub(planned) > time.Hour
}

// startClock notes a run that began at start, and has failed or was cut off.
func (s *state) startClock(start time.Time) {
	if s.Due.IsZero() {
		s.Due = start
	}
}

// noteSend notes a run that began at start, and may have been applied.
func (s *state) noteSend(start time.Time) {
	s.startClock(start)
	if s.Sent == nil {
		s.Sent = new(start.Sub(s.Due))
	}
}

// maybeApplied reports whether any run of the job may have been applied.
func (s *state) maybeApplied() bool { return s.Sent != nil || s.Key != "" }

// elapsed returns what counts towards MaxElapsed.
func (s *state) elapsed() time.Duration {
	if s.Due.IsZero() {
		return 0
	}
	return time.Since(s.Due) - s.LastProgress
}

func (s *state) keepUncounted(text string) {
	s.Uncounted++
	s.Errors = append(s.Errors, storable(text))
	s.Errors = s.Errors[max(len(s.Errors)-mostErrors, 0):]
}

// storable returns text within mostText, and without the NUL that PostgreSQL's JSON refuses.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text[:min(len(text), mostText)], ""), "\x00", "")
}

// ended returns what is kept of a job that has ended, from which an operator's retry starts afresh.
func (s *state) ended(job *rivertype.JobRow) state {
	kept := state{Uncounted: s.Uncounted, Errors: s.Errors}
	if s.maybeApplied() {
		kept.Key = keyOf(job)
	}
	return kept
}
