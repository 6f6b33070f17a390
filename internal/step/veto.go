// Package step holds what an adapter needs of the loop beyond the public calls.
// Package retry imports it, so it imports nothing of ours.
package step

// A Veto is a failure that is not safe to retry. The loop acts on one that an
// attempt returns unwrapped, and passes on only what is in it.
//
// If the policy would have retried Err, the call ends with Why before Err's
// message and earns no budget, so that unsafe calls cannot refill a budget in an
// outage. Otherwise Err is an ordinary final error.
type Veto struct {
	Why error // may be nil
	Err error
}

func (v *Veto) Error() string { return v.Err.Error() }
