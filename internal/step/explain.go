package step

// Explained is Err with Why before its message. It matches both.
type Explained struct {
	Why, Err  error
	IsTimeout bool // of Err, since url.Error asks only its direct cause
}

func (e *Explained) Error() string   { return e.Why.Error() + ": " + e.Err.Error() }
func (e *Explained) Unwrap() []error { return []error{e.Err, e.Why} }

// Timeout returns e.IsTimeout.
func (e *Explained) Timeout() bool { return e.IsTimeout }
