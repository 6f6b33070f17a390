package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/retrykit/retrykit/retry"
)

func advice(err error) string {
	switch {
	case err == nil:
		return "done"
	case errors.Is(err, retry.ErrOutcomeUnknown):
		return "it may have been done: find out before you send it again"
	case retry.GaveUp(err):
		return "it kept failing: try again later"
	default:
		return "it failed, and retrying was not allowed or would not help"
	}
}

// Ask first whether the work may have been done, and then why the call failed.
func Example_errors() {
	policy := retry.Policy{Attempts: 2, If: retry.Transient, Backoff: retry.Constant(0)}
	lostReply := fmt.Errorf("%w: %w", retry.ErrOutcomeUnknown, io.ErrUnexpectedEOF)
	for _, failure := range []error{nil, lostReply, io.ErrUnexpectedEOF, errors.New("no such user")} {
		err := retry.Run(context.Background(), policy, func(context.Context) error { return failure })
		fmt.Println(advice(err))
	}
	// Output:
	// done
	// it may have been done: find out before you send it again
	// it kept failing: try again later
	// it failed, and retrying was not allowed or would not help
}
