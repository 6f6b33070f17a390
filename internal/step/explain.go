package step

import "github.com/retrykit/retrykit/internal/errtree"

// Explain returns err with why before its message, and matching both. With a nil
// why it returns err.
func Explain(why, err error) error {
	if why == nil {
		return err
	}
	return &explained{why: why, err: err}
}

type explained struct {
	errtree.Relay
	why, err error
}

func (e *explained) Error() string   { return e.why.Error() + ": " + errtree.Message(e.err) }
func (e *explained) Unwrap() []error { return []error{e.err, e.why} }

// Timeout is for url.Error, which asks only its direct cause.
func (e *explained) Timeout() bool { return errtree.IsTimeout(e.err) }
