// Package retry has the shape of the part of avast/retry-go that the checks know.
package retry

func Unrecoverable(err error) error { return err }
