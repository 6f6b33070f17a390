package retrysql

// This file answers one question: is an EOF in a body's error a cut connection, or
// the body's own, as a decoder gives for an empty or truncated column?
//
// The rollback tells. If it succeeds, the connection is whole, and if it fails, it was
// cut. Only [Tx] reports that. Under another Transactor, io.ErrUnexpectedEOF is taken for
// a cut, as pgx reports one, and io.EOF for the body's own. An EOF that is the body's own
// is shown to If as a fromBody, which Transient does not match.

import (
	"io"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

type fromBody struct{ error }

func (e fromBody) Unwrap() error { return e.error }

// holdsOwnEOF reports whether the error of a transaction's body holds an EOF that is no cut connection.
func holdsOwnEOF(bodyErr error, rollback step.Rollback) bool {
	if errtree.Is(bodyErr, io.EOF) {
		return rollback != step.RollbackFailed
	}
	return rollback == step.RollbackSucceeded && errtree.Is(bodyErr, io.ErrUnexpectedEOF)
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
