package retrysql

// This file answers one question: is an EOF in a body's error a cut connection, or
// the body's own, as a decoder gives for an empty or truncated column?
//
// No driver reports a connection that is cut in a statement as io.EOF, so that is
// always the body's own. io.ErrUnexpectedEOF may be either. It goes through the
// Transactor as a maybeCut, and a rollback that succeeds shows that the connection
// is whole. An EOF that is the body's own is shown to If as a fromBody, which
// Transient does not match.

import (
	"io"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/retry"
)

type maybeCut struct {
	error
	disproved bool // the rollback has succeeded
}

func (e *maybeCut) Unwrap() error { return e.error }

type fromBody struct{ error }

func (e fromBody) Unwrap() error { return e.error }

// askIfCut returns what the Transactor is to get for a body's error.
func askIfCut(bodyErr error) error {
	if errtree.Is(bodyErr, io.ErrUnexpectedEOF) {
		return &maybeCut{error: bodyErr}
	}
	return bodyErr
}

// noteRollback tells a body's error that the rollback after it has succeeded.
func noteRollback(bodyErr error) {
	if e, ok := bodyErr.(*maybeCut); ok {
		e.disproved = true
	}
}

// readAnswer returns the Transactor's error without the question that askIfCut put.
func readAnswer(err, bodyErr error) (ownEOF bool, _ error) {
	ownEOF = errtree.Is(bodyErr, io.EOF) || errtree.Holds(err, func(e *maybeCut) bool { return e.disproved })
	if e, ok := err.(*maybeCut); ok {
		return ownEOF, e.error
	}
	return ownEOF, err
}

// An eofFilter keeps a body's own EOF from being retried as a cut connection.
type eofFilter struct {
	isOwn *bool // of the latest attempt; nil under the default If, which spares two allocations
}

// filterEOF makes p's own If, if it has one, see such an error as a fromBody.
func filterEOF(p *retry.Policy) eofFilter {
	retries := p.If
	if retries == nil {
		return eofFilter{}
	}
	isOwn := new(bool)
	p.If = func(err error) bool {
		if *isOwn {
			err = fromBody{err}
		}
		return retries(err)
	}
	return eofFilter{isOwn}
}

// apply returns an attempt's error as the loop is to get it.
func (f eofFilter) apply(err error, isOwn bool) error {
	if f.isOwn != nil {
		*f.isOwn = isOwn
	} else if isOwn && !Transient(fromBody{err}) {
		return retry.Permanent(err)
	}
	return err
}
