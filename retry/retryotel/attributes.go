package retryotel

import (
	"context"
	"reflect"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/retrykit/retrykit/retry"
)

func attributes(e retry.Event) []attribute.KeyValue {
	attrs := append(make([]attribute.KeyValue, 0, 3), attribute.String("retry.name", e.Name))
	if e.Err != nil {
		attrs = append(attrs, semconv.ErrorType(failure(e.Err)))
	}
	return attrs
}

// failure returns what is beneath the wrappers whose type says nothing of it:
// those of fmt, of errors, and our own. Of several errors it takes the first.
func failure(err error) error {
	var inner error
	switch e := err.(type) {
	case interface{ Unwrap() error }:
		inner = e.Unwrap()
	case interface{ Unwrap() []error }:
		if branches := e.Unwrap(); len(branches) > 0 {
			inner = branches[0]
		}
	}
	if t := reflect.TypeOf(err); inner != nil && t.Kind() == reflect.Pointer && isPlumbing(t.Elem().PkgPath()) {
		return failure(inner)
	}
	return err
}

func isPlumbing(pkg string) bool {
	return pkg == "fmt" || pkg == "errors" || pkg == module+"/retry" || strings.HasPrefix(pkg, module+"/internal/")
}

func outcome(e retry.Event) string {
	if e.Err == nil {
		return "success"
	}
	// An inner loop's give-up that this one passes on is a final error here.
	gaveUp, ok := e.Err.(*retry.Error)
	if !ok || gaveUp.Name != e.Name || gaveUp.Attempts != e.Attempt {
		return "final"
	}
	switch gaveUp.Reason {
	case retry.ErrMaxAttempts:
		return "max_attempts"
	case retry.ErrMaxElapsed:
		return "max_elapsed"
	case retry.ErrMaxRetryAfter:
		return "max_retry_after"
	case retry.ErrBudgetSpent:
		return "budget_spent"
	case retry.ErrDeadlineTooNear:
		return "deadline_too_near"
	case context.DeadlineExceeded:
		return "deadline_exceeded"
	}
	return "canceled"
}
