package step

import "context"

// An AdapterCall is the context that an adapter gives to retry.Do, to spare a call that
// succeeds at once an allocation and the work of filling its policy. P is retry.Policy.
type AdapterCall[P any] struct {
	context.Context
	Notes        *Notes    // for the loop's attempts; nil if the adapter judges its own requests
	WithDefaults func(P) P // which may fill only what a first attempt does not depend on
}
