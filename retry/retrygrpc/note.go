package retrygrpc

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/internal/mark"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// This file tells a loop around the client whether a call may have been applied.

// beginNote returns nil unless the call is unsafe to repeat, and there is a loop above it.
func (c *call) beginNote(ctx context.Context, method string) *step.Note {
	if c.safety.repeatable() {
		return nil
	}
	return step.BeginNote(ctx, mark.UnsafeWrite, func() string { return "the gRPC call " + method })
}

// endNote tells the loops above ctx what has come of the call, whose last attempt ended
// in last. It returns err, the call's error, with what is not known of a keyed call.
func (c *call) endNote(ctx context.Context, note *step.Note, err, last error) error {
	if note != nil {
		note.End(err == nil || c.maybeApplied.Load() || status.Code(last) == codes.DataLoss)
	}
	mayHaveKey := c.safety.repeatable() && c.safety != readOnly
	if !mayHaveKey || (!c.maybeApplied.Load() && !step.HasNotes(ctx)) {
		return err
	}
	key, keyed := keyOf(ctx)
	switch {
	case !keyed:
	case err == nil, settlesKey(last):
		step.NoteKeySettled(ctx, key, err == nil)
	case c.maybeApplied.Load():
		step.NoteKeyMaybeApplied(ctx, key)
		if !errors.Is(err, retry.ErrOutcomeUnknown) {
			return step.Explain(step.ErrKeyMaybeApplied, err)
		}
	}
	return err
}

// settlesKey reports whether err is the server's answer to an idempotency key. The other
// refusals may come of a gateway, or before the server has looked the key up.
func settlesKey(err error) bool {
	switch status.Code(err) {
	case codes.InvalidArgument, codes.NotFound, codes.FailedPrecondition, codes.OutOfRange:
		return true
	}
	return false
}
