package retrygrpc

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/internal/adapter"
	"github.com/retrykit/retrykit/internal/step"
	"github.com/retrykit/retrykit/retry"
)

// judge returns a's error with all that the loop must know of it.
func (c *call) judge(ctx context.Context, a *attempt) error {
	if a.err == nil {
		return nil
	}
	f := &step.Failure{Err: a.err}
	unsafe := !c.safety.repeatable() && !a.didNotRun()
	maybeApplied := unsafe && a.mayHaveRun() && (c.safety == notIdempotent || !a.isInvited())
	switch {
	case maybeApplied && c.safety == notIdempotent:
		f.Err = step.Explain(errMayHaveRun, a.err)
	case maybeApplied && a.isHandlersError():
		f.Err = step.Explain(errHandlerFailed, a.err)
		f.Forbid(errNotIdempotent)
	case maybeApplied:
		f.Err = step.Explain(errUndeclared, a.err)
	case c.safety.repeatable() && c.maybeApplied.Load() && a.mayBeOwnDoing(c.safety):
		f.Err = step.Explain(errOwnDoing, a.err)
	case unsafe && c.safety == notIdempotent:
		f.Forbid(errNotIdempotent)
	case unsafe && a.header != nil:
		f.Forbid(errHeadersCame)
	default:
		f = failureOf(a.err, a.trailer)
	}
	if maybeApplied || (c.safety.repeatable() && a.wasSent() && a.mayHaveRun()) {
		c.maybeApplied.Store(true)
	}
	f.AlreadyRetried = readSignal(ctx, a.err, a.trailer)
	f.Host = &c.host
	f.Throttled = status.Code(a.err) == codes.ResourceExhausted
	return f
}

// isInvited reports whether the server has asked for a retry, by a pushback. A RetryInfo
// may only have been passed on from below, and so may any advice beside the signal.
func (a *attempt) isInvited() bool {
	_, allowed := pushback(a.trailer)
	return a.header == nil && allowed && !hasSignal(a.trailer) && len(a.trailer.Get(pushbackKey)) > 0
}

// failureOf returns err with what the server said of its retry: that it is forbidden, or a wait.
func failureOf(err error, trailer metadata.MD) *step.Failure {
	wait, allowed := pushback(trailer)
	if !allowed && !hasSignal(trailer) { // the signal's pushback is for callers that do not know it
		return &step.Failure{Err: err, Forbidden: true, Why: errToldNotTo}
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
	return &step.Failure{Err: err}
}

// readSignal reports whether the server has retried already, and tells a server
// interceptor above ctx of its advice. err is the RPC's own error.
func readSignal(ctx context.Context, err error, trailer metadata.MD) bool {
	if !isFailure(err) {
		return false
	}
	for _, advice := range adviceIn(err, trailer) {
		step.NoteAdvice(ctx, advice)
	}
	return hasSignal(trailer)
}

// isFailure tells a server's trouble from its answer, as 408, 429 and 5xx do in HTTP.
func isFailure(err error) bool {
	switch status.Code(err) {
	case codes.Unavailable, codes.DeadlineExceeded, codes.ResourceExhausted, codes.Internal, codes.Unknown, codes.DataLoss:
		return true
	}
	return false
}

// adviceIn returns what a failure says of when to retry.
func adviceIn(err error, trailer metadata.MD) (advice []string) {
	if wait, found := retryInfo(err); found {
		advice = append(advice, "RetryInfo: "+wait.String())
	}
	for _, value := range trailer.Get(pushbackKey) {
		advice = append(advice, pushbackKey+": "+value)
	}
	return advice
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
			wait = max(wait, info.GetRetryDelay().AsDuration())
			found = true
		}
	}
	return wait, found
}

const resetMessage = "stream terminated by RST_STREAM with error code: "

// cutMessages are what gRPC says of a stream that ended without a status.
var cutMessages = []string{
	resetMessage + "INTERNAL_ERROR",
	resetMessage + "NO_ERROR",
	resetMessage + "CANCEL",
	"server closed the stream without sending trailers",
	"unexpected EOF", // inside a message
}

func isCut(err error, trailer metadata.MD) bool {
	return len(trailer) == 0 && slices.Contains(cutMessages, status.Convert(err).Message())
}

// A cutError is the status that gRPC makes up for a stream that was reset.
type cutError struct{ error }

func (e *cutError) Unwrap() error        { return e.error }
func (e *cutError) Is(target error) bool { return target == io.ErrUnexpectedEOF }
