package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/retrykit/retrykit/retry"
)

type APIError struct{ Status int }

func (e *APIError) Error() string { return fmt.Sprint("status ", e.Status) }

func ExampleIs() {
	cut := retry.Is(io.EOF, io.ErrUnexpectedEOF)
	fmt.Println(cut(fmt.Errorf("read: %w", io.EOF)), cut(os.ErrNotExist))
	// Output: true false
}

func ExampleAs() {
	conflict := retry.As[*ConflictError]()
	fmt.Println(conflict(fmt.Errorf("save: %w", &ConflictError{"users"})), conflict(io.EOF))
	// Output: true false
}

func ExampleWhere() {
	inUsers := retry.Where(func(e *ConflictError) bool { return e.Table == "users" })
	fmt.Println(inUsers(errors.Join(&ConflictError{"orders"}, &ConflictError{"users"})))
	// Output: true
}

func ExampleCode() {
	busy := retry.Code(func(e *APIError) int { return e.Status }, 429, 503)
	fmt.Println(busy(&APIError{503}), busy(&APIError{404}))
	// Output: true false
}

func ExampleCodeRange() {
	serverFault := retry.CodeRange(func(e *APIError) int { return e.Status }, 500, 599)
	fmt.Println(serverFault(&APIError{599}), serverFault(&APIError{404}))
	// Output: true false
}

func ExampleAny() {
	worthIt := retry.Any(retry.Transient, retry.As[*ConflictError]())
	fmt.Println(worthIt(&ConflictError{}), worthIt(io.ErrUnexpectedEOF), worthIt(os.ErrPermission))
	// Output: true true false
}

func ExampleAll() {
	notATimeout := retry.All(retry.Transient, retry.Not(retry.Is(context.DeadlineExceeded)))
	fmt.Println(notATimeout(io.ErrUnexpectedEOF), notATimeout(context.DeadlineExceeded))
	// Output: true false
}

func ExampleNot() {
	allowed := retry.Not(retry.Is(os.ErrPermission))
	fmt.Println(allowed(io.EOF), allowed(os.ErrPermission), allowed(nil))
	// Output: true false false
}

func ExampleTransient() {
	fmt.Println(retry.Transient(os.ErrDeadlineExceeded), retry.Transient(context.Canceled))
	// Output: true false
}

func ExampleGaveUp() {
	policy := retry.Policy{Attempts: 3, Backoff: retry.Constant(0), If: retry.Not(retry.GaveUp)}
	calls := 0
	err := retry.Run(context.Background(), policy, func(ctx context.Context) error {
		return retry.Run(ctx, policy, func(context.Context) error { calls++; return io.EOF })
	})
	fmt.Println(calls, retry.GaveUp(err))
	// Output: 3 true
}
