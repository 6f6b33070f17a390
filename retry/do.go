package retry

import (
	"context"

	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/step"
)

// Do is [DoValue] that also tells fn its attempt number, from 1, and lets fn
// stop the retries. If fn returns an error and false, that error is final,
// whatever the policy says. With true, the policy decides, even for a plain
// client's POST that may have been applied; but true does not lift what an adapter has
// noted. With a nil error, retryable is ignored.
func Do[T any](ctx context.Context, p Policy,
	fn func(ctx context.Context, attempt int) (v T, retryable bool, err error),
) (v T, err error) {
	var notes *step.Notes
	adapter, _ := ctx.(*step.AdapterCall[Policy])
	if adapter != nil {
		ctx = adapter.Context
		notes = adapter.Notes
	} else {
		notes = p.newNotes(ctx)
	}
	first := ctx
	var stopsAt mark.Flags
	if notes != nil {
		first = notes
		stopsAt = doStopsAt
	}
	var retryable bool
	if p.startsDirectly() && ctx.Err() == nil {
		v, retryable, err = fn(first, 1)
		if err == nil {
			p.succeededAtOnce()
			return v, nil
		}
	}
	if adapter != nil {
		p = adapter.WithDefaults(p)
	}
	return repeat(ctx, &p, notes, stopsAt, v, voted(retryable, err), func(ctx context.Context, attempt int) (T, error) {
		v, retryable, err := fn(ctx, attempt)
		return v, voted(retryable, err)
	})
}

func voted(retryable bool, err error) error {
	if retryable {
		return err
	}
	return Permanent(err)
}
