// Package backoff has the shape of the part of cenkalti/backoff that the checks know.
package backoff

type PermanentError struct{ Err error }

func (*PermanentError) Error() string { return "" }

func Permanent(err error) error { return err }
func Retry(func() error) error  { return nil }
