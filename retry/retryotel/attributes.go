package retryotel

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/retrykit/retrykit/internal/errtree"
	"github.com/retrykit/retrykit/retry"
)

func attributes(e retry.Event) []attribute.KeyValue {
	attrs := append(make([]attribute.KeyValue, 0, 3), attribute.String("retry.name", e.Name))
	if e.Err != nil {
		attrs = append(attrs, errorType(failure(e.Err)))
	}
	return attrs
}

// errorType names a gRPC status by its code. It finds the code by reflection, so
// that this module need not import gRPC.
func errorType(err error) attribute.KeyValue {
	if errtree.IsNil(err) {
		return semconv.ErrorTypeKey.String(fmt.Sprintf("%T", err))
	}
	if _, named := err.(interface{ ErrorType() string }); !named {
		if code := result(result(reflect.ValueOf(err).MethodByName("GRPCStatus")).MethodByName("Code")); code.CanUint() {
			return semconv.ErrorTypeKey.String(fmt.Sprint(code))
		}
	}
	return semconv.ErrorType(err)
}

// result calls a method that takes nothing and returns one value. For anything
// else it returns a value that has no methods.
func result(method reflect.Value) reflect.Value {
	nothing := reflect.ValueOf(struct{}{})
	if !method.IsValid() {
		return nothing
	}
	if t := method.Type(); t.NumIn() != 0 || t.NumOut() != 1 || t.Out(0).Kind() == reflect.Interface {
		return nothing
	}
	return method.Call(nil)[0]
}

// failure returns what is beneath the wrappers whose type says nothing of it:
// those of fmt, of errors, and our own. Of several errors it takes the first.
func failure(err error) error {
	if errtree.IsNil(err) {
		return err
	}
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
	switch pkg {
	case "fmt", "errors", module + "/retry", module + "/retry/retrygrpc":
		return true
	}
	return strings.HasPrefix(pkg, module+"/internal/")
}

func outcome(e retry.Event) string {
	if e.Err == nil {
		return "success"
	}
	switch e.Reason {
	case nil:
		return "final"
	case retry.ErrMaxAttempts:
		return "max_attempts"
	case retry.ErrAlreadyRetried:
		return "already_retried"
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
	case context.Canceled:
		return "canceled"
	}
	return "limiter"
}
