package retry

import (
	"errors"
	"io"

	"github.com/retrykit/retrykit/internal/errtree"
)

// withoutEOF returns a reader's failure with io.ErrUnexpectedEOF in the place of
// any io.EOF in its tree, which a read loop would take for the end.
func withoutEOF(err error) error {
	if readMarks(err).facts.has(isNil) || !errors.Is(err, io.EOF) {
		return err
	}
	given, ok := err.(*Error)
	if !ok {
		return &earlyEOF{err}
	}
	e := *given // it may be an inner loop's
	for _, part := range []*error{&e.Last, &e.Reason, &e.cause, &e.previous} {
		*part = withoutEOF(*part)
	}
	return &e
}

// An earlyEOF has no Unwrap, through which errors.Is would find the io.EOF.
type earlyEOF struct{ err error }

func (e *earlyEOF) Error() string      { return "the source failed before its end: " + e.err.Error() }
func (e *earlyEOF) As(target any) bool { return errors.As(e.err, target) }
func (e *earlyEOF) Timeout() bool      { return errtree.IsTimeout(e.err) }

func (e *earlyEOF) Is(target error) bool {
	return target == io.ErrUnexpectedEOF || (target != io.EOF && errors.Is(e.err, target))
}
