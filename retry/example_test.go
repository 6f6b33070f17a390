package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/retrykit/retrykit/retry"
)

type User struct{ Name string }

type ConflictError struct{ Table string }

func (e *ConflictError) Error() string { return "conflict in " + e.Table }

// flakyStore returns a function that fails with each of errs, then finds a user.
func flakyStore(errs ...error) func(context.Context) (User, error) {
	return func(context.Context) (User, error) {
		if len(errs) == 0 {
			return User{Name: "Ada"}, nil
		}
		err := errs[0]
		errs = errs[1:]
		return User{}, err
	}
}

func ExampleDoValue() {
	ctx := context.Background()
	loadUser := flakyStore(io.ErrUnexpectedEOF, &ConflictError{"users"})

	policy := retry.Policy{
		Attempts: 3,
		If:       retry.Any(retry.As[*ConflictError](), retry.Is(io.ErrUnexpectedEOF)),
	}
	user, err := retry.DoValue(ctx, policy, loadUser) // user is a User

	fmt.Println(user.Name, err)
	// Output: Ada <nil>
}

func ExampleDo() {
	mirrors := []string{"eu", "us"}
	from, err := retry.Do(context.Background(), retry.Policy{},
		func(_ context.Context, attempt int) (string, bool, error) {
			mirror := mirrors[attempt-1]
			if mirror == "eu" {
				return "", attempt < len(mirrors), errors.New("eu is down")
			}
			return mirror, false, nil
		})
	fmt.Println(from, err)
	// Output: us <nil>
}

func ExampleRun() {
	err := retry.Run(context.Background(), retry.Policy{Name: "ping", Attempts: 2}, func(context.Context) error {
		return errors.New("no answer")
	})
	fmt.Println(err)
	// Output: retry ping: gave up after 2 attempts (attempt limit): no answer
}

func ExampleUntil() {
	percent := 0
	progress := func(context.Context) (int, error) { percent += 25; return percent, nil }

	poll := retry.Policy{Backoff: retry.Constant(time.Millisecond), MaxElapsed: time.Minute}
	fmt.Println(retry.Until(context.Background(), poll, func(p int) bool { return p == 100 }, progress))
	// Output: 100 <nil>
}

func ExampleError() {
	_, err := retry.DoValue(context.Background(), retry.Policy{Attempts: 2}, flakyStore(io.ErrUnexpectedEOF, io.ErrClosedPipe))

	fmt.Println(errors.Is(err, io.ErrClosedPipe), errors.Is(err, retry.ErrMaxAttempts))
	if gaveUp, ok := errors.AsType[*retry.Error](err); ok {
		fmt.Println(gaveUp.Attempts, gaveUp.Earlier, gaveUp.Timeout())
	}
	// Output:
	// true true
	// 2 [unexpected EOF] false
}

func ExamplePermanent() {
	_, err := retry.DoValue(context.Background(), retry.Policy{}, flakyStore(retry.Permanent(io.ErrClosedPipe)))
	fmt.Println(err == io.ErrClosedPipe)
	// Output: true
}

func ExampleProgress() {
	cut := retry.Progress(io.ErrUnexpectedEOF) // each attempt got some bytes first
	policy := retry.Policy{Attempts: 2, Backoff: retry.Constant(0)}
	fmt.Println(retry.DoValue(context.Background(), policy, flakyStore(cut, cut, cut, cut)))
	// Output: {Ada} <nil>
}

func ExampleAfter() {
	quota := retry.After(time.Hour, errors.New("quota used"))
	_, err := retry.DoValue(context.Background(), retry.Policy{MaxRetryAfter: time.Minute}, flakyStore(quota))
	fmt.Println(err)
	// Output: retry: gave up after 1 attempt (asked to wait too long): quota used
}

func ExamplePolicy_Validate() {
	fmt.Println(retry.Policy{Name: "load", AttemptTimeout: -time.Second}.Validate())
	// Output: retry load: invalid policy: AttemptTimeout is -1s, want 0 or more
}

func ExamplePolicy_Next() {
	policy := retry.Policy{Attempts: 3, Backoff: retry.Schedule{time.Minute, time.Hour}}
	for failures := 1; failures <= 3; failures++ {
		fmt.Println(policy.Next(failures, io.ErrUnexpectedEOF))
	}
	// Output:
	// 1m0s true
	// 1h0m0s true
	// 0s false
}

func ExampleRule() {
	conflict := &ConflictError{"users"}
	policy := retry.Policy{
		Rules: []retry.Rule{{If: retry.As[*ConflictError](), Attempts: 2, Backoff: retry.Constant(0)}},
	}
	_, err := retry.DoValue(context.Background(), policy, flakyStore(conflict, io.ErrUnexpectedEOF, conflict))
	fmt.Println(err)
	// Output: retry: gave up after 3 attempts (attempt limit): conflict in users
}

func ExampleBudget() {
	policy := retry.Policy{Attempts: 3, Backoff: retry.Constant(0), Budget: &retry.Budget{Burst: 3, PerSecond: -1}}
	for range 3 {
		fmt.Println(retry.Run(context.Background(), policy, func(context.Context) error { return errors.New("down") }))
	}
	// Output:
	// retry: gave up after 3 attempts (attempt limit): down
	// retry: gave up after 2 attempts (retry budget spent): down
	// retry: gave up after 1 attempt (retry budget spent): down
}

func ExampleExponential() {
	backoff := retry.Exponential{Base: time.Second, Max: 5 * time.Second, Jitter: retry.NoJitter}
	fmt.Println(backoff.Delay(1, nil), backoff.Delay(2, nil), backoff.Delay(3, nil), backoff.Delay(4, nil))
	// Output: 1s 2s 4s 5s
}

func ExampleConstant() {
	fmt.Println(retry.Constant(time.Second).Delay(7, nil))
	// Output: 1s
}

func ExampleSchedule() {
	backoff := retry.Schedule{0, time.Minute}
	fmt.Println(backoff.Delay(1, nil), backoff.Delay(2, nil), backoff.Delay(3, nil))
	// Output: 0s 1m0s 1m0s
}

func ExampleBackoffFunc() {
	linear := retry.BackoffFunc(func(failures int, _ error) time.Duration { return time.Duration(failures) * time.Second })
	fmt.Println(linear.Delay(3, nil))
	// Output: 3s
}
