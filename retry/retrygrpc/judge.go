package retrygrpc

import (
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// judge returns a's error with all that the loop must know of it.
func (c *call) judge(a *attempt) (err error) {
	sentOnce := c.notIdempotent && !a.neverLeft()
	switch {
	case a.err == nil:
		return nil
	case sentOnce && a.mayHaveRun():
		err = step.Explain(errMayHaveRun, a.err)
	case sentOnce, a.header != nil: // response headers commit a unary RPC
		err = &step.Veto{Err: a.err}
	default:
		err = judge(a.err, a.trailer)
	}
	return withSignal(a.trailer, err)
}

// judge returns err with what the server said of its retry: a veto, or a wait.
func judge(err error, trailer metadata.MD) error {
	if err == nil {
		return nil
	}
	wait, allowed := pushback(trailer)
	if !allowed && !hasSignal(trailer) { // the signal's pushback is for callers that do not know it
		return &step.Veto{Err: err}
	}
	if info, ok := retryInfo(err); ok {
		wait = max(wait, info)
	}
	if isCut(err, trailer) {
		err = &cutError{err}
	}
	if wait > 0 {
		err = retry.After(wait, err)
	}
	return err
}

// withSignal returns a failure marked, if the server has retried already.
func withSignal(trailer metadata.MD, err error) error {
	if err != nil && hasSignal(trailer) {
		return &step.AlreadyRetried{Err: err}
	}
	return err
}

func hasSignal(trailer metadata.MD) bool {
	values := trailer.Get(adapter.SignalTrailer)
	return len(values) > 0 && strings.EqualFold(strings.TrimSpace(values[0]), "true")
}

// pushback reads a trailer that must be one 32-bit count of milliseconds.
// Anything else there means "do not retry".
func pushback(trailer metadata.MD) (wait time.Duration, allowed bool) {
	values := trailer.Get(pushbackKey)
	if len(values) == 0 {
		return 0, true
	}
	ms, err := strconv.ParseInt(values[0], 10, 32)
	if err != nil || ms < 0 || len(values) > 1 {
		return 0, false
	}
	return time.Duration(ms) * time.Millisecond, true
}

// retryInfo returns the longest wait that the details of err's status ask for.
func retryInfo(err error) (wait time.Duration, found bool) {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			wait, found = max(wait, info.GetRetryDelay().AsDuration()), true
		}
	}
	return wait, found
}

// cutMessages are what gRPC says of a stream that ended without a status.
var cutMessages = []string{
	"stream terminated by RST_STREAM with error code: INTERNAL_ERROR",
	"stream terminated by RST_STREAM with error code: NO_ERROR",
	"stream terminated by RST_STREAM with error code: CANCEL",
	"server closed the stream without sending trailers",
}

func isCut(err error, trailer metadata.MD) bool {
	return len(trailer) == 0 && slices.Contains(cutMessages, status.Convert(err).Message())
}

// A cutError is the status that gRPC makes up for a stream that was reset.
type cutError struct{ error }

func (e *cutError) Unwrap() error        { return e.error }
func (e *cutError) Is(target error) bool { return target == io.ErrUnexpectedEOF }
