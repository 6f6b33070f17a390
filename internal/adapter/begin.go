package adapter

import "fmt"

// NotBegun is how retrytest tells retrysql that a body's success was rolled back,
// and that the transaction which was to repeat it did not begin. Without it, any
// error after a success would be taken for COMMIT's.
type NotBegun struct {
	Err error // the Transactor's
}

func (e *NotBegun) Error() string { return fmt.Sprint(e.Err) }
func (e *NotBegun) Unwrap() error { return e.Err }
