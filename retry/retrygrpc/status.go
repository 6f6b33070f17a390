package retrygrpc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/internal/ctxend"
	"github.com/retrykit/retrykit/retry"
)

// Codes matches an error that holds a status with one of the codes.
func Codes(cs ...codes.Code) retry.Matcher {
	return retry.Code(func(e hasStatus) codes.Code { return e.GRPCStatus().Code() }, cs...)
}

type hasStatus interface {
	error
	GRPCStatus() *status.Status
}

// withStatus returns the loop's error with the right status at its top, since
// status.FromError replaces the message of one that it finds deeper. last is the
// last attempt's error, or nil if there was no attempt.
func withStatus(ctx context.Context, err, last error) error {
	if _, onTop := err.(hasStatus); onTop || err == nil {
		return err
	}
	if ended := ctxend.Err(ctx); ended != nil && errors.Is(err, ended) {
		return &statusError{err, status.New(status.FromContextError(ended).Code(), err.Error())}
	}
	if errors.Is(err, retry.ErrInvalidPolicy) && last == nil {
		return &statusError{err, status.New(codes.Internal, err.Error())}
	}
	if last == nil { // a stream's idle timeout came just as it ended
		last = status.FromContextError(err).Err()
	}
	if s, ok := status.FromError(last); ok {
		return &statusError{err, s}
	}
	return err
}

type statusError struct {
	error
	status *status.Status
}

func (e *statusError) Unwrap() error              { return e.error }
func (e *statusError) GRPCStatus() *status.Status { return e.status }

// Format and LogValue show what those of a *retry.Error do.
func (e *statusError) Format(f fmt.State, verb rune) {
	if formatter, ok := e.error.(fmt.Formatter); ok {
		formatter.Format(f, verb)
		return
	}
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), e.Error())
}

func (e *statusError) LogValue() slog.Value { return slog.AnyValue(e.error) }
