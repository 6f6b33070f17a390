// Package mark holds the marks that an error can carry for the loop, and reads them
// from an error's tree.
package mark

import "time"

// ErrOutcomeUnknown is retry.ErrOutcomeUnknown.
var ErrOutcomeUnknown error = outcomeUnknown{}

// outcomeUnknown has a type of its own, which is faster to test for than a value.
type outcomeUnknown struct{}

func (outcomeUnknown) Error() string { return "outcome unknown" }

// Flags is a set of things that are true of an error, or of one beneath it.
type Flags uint16

// The marks that package retry gives to its users, by the same names. Each is for the nearest loop.
const (
	Permanent Flags = 1 << iota
	Progress
	Idempotent

	// The side effects that a retry might repeat. An error shows one, or an adapter notes it.

	PlainWrite  // a POST or a PATCH that no Transport saw may have been applied
	UnsafeWrite // a request that its adapter would not repeat may have been applied
	PartlyDone  // an item of a batch has succeeded
	Delivered   // a stream that cannot start again has given out items
	Committed   // a transaction has committed

	// What else an error may show.

	Nil       // it is a nil pointer
	Wraps     // it may hold other errors
	SafeWrite // a Transport saw that the request is idempotent, or that it was not applied
	OfRead    // no side effect beneath it stops a loop
	Harmless  // nor does an unknown outcome beneath it, which errors.Is still finds

	consumed  // a loop has acted on the marks beneath it, so no loop further out does
	ofRequest // it is a *url.Error
)

// Sets of flags.
const (
	Writes      = PlainWrite | UnsafeWrite
	SideEffects = Writes | PartlyDone | Delivered | Committed
	forOneLoop  = Permanent | Progress | Idempotent
)

// Has reports whether f has any of the flags.
func (f Flags) Has(anyOf Flags) bool { return f&anyOf != 0 }

// A Report is embedded in an error to give it flags. That adds no exported method.
type Report Flags

func (r Report) report() Flags { return Flags(r) }

type reporter interface{ report() Flags }

// With returns err with a mark above it. It gives nil for nil.
func With(flag Flags, err error) error {
	if err == nil {
		return nil
	}
	return &marked{err, flag}
}

type marked struct {
	err  error
	flag Flags
}

func (m *marked) Error() string { return m.err.Error() }
func (m *marked) Unwrap() error { return m.err }

// After returns err with a request for a wait above it. It gives nil for nil.
func After(wait time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return &waitRequest{err, max(wait, 0)}
}

type waitRequest struct {
	err  error
	wait time.Duration
}

func (r *waitRequest) Error() string             { return r.err.Error() }
func (r *waitRequest) Unwrap() error             { return r.err }
func (r *waitRequest) RetryAfter() time.Duration { return r.wait }
