package recipes

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	avast "github.com/avast/retry-go/v5"
	"github.com/cenkalti/backoff/v7"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/matryer/try"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retrysql"
)

type (
	User   int
	loader func(context.Context) (User, error)
	caller func(context.Context, loader) (User, error)
)

var errTooMany = errors.New("too many attempts")

func byHand(ctx context.Context, load loader) (user User, err error) {
	for range 5 {
		user, err = load(ctx)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			break
		}
		time.Sleep(time.Second)
	}
	return user, err
}

func beforeTry(ctx context.Context, load loader) (User, error) {
	var user User
	err := try.Do(func(attempt int) (bool, error) {
		fmt.Println("attempt", attempt)
		var err error
		user, err = load(ctx)
		return !errors.Is(err, fs.ErrNotExist), err
	})
	if try.IsMaxRetries(err) {
		err = errTooMany
	}
	return user, err
}

func afterTry(ctx context.Context, load loader) (User, error) {
	user, err := retry.Do(ctx, retry.Policy{}, func(ctx context.Context, attempt int) (User, bool, error) {
		fmt.Println("attempt", attempt)
		user, err := load(ctx)
		return user, !errors.Is(err, fs.ErrNotExist), err
	})
	if errors.Is(err, retry.ErrMaxAttempts) {
		err = errTooMany
	}
	return user, err
}

func beforeCenkalti(ctx context.Context, load loader) (User, error) {
	return backoff.Retry(ctx, func() (User, error) {
		user, err := load(ctx)
		if errors.Is(err, fs.ErrNotExist) {
			return user, backoff.Permanent(err)
		}
		return user, err
	}, backoff.WithMaxTries(5))
}

func afterCenkalti(ctx context.Context, load loader) (User, error) {
	return retry.DoValue(ctx, retry.Policy{
		Attempts:   5,
		If:         retry.Not(retry.Is(fs.ErrNotExist)),
		Backoff:    likeCenkalti.Backoff,
		MaxElapsed: 15 * time.Minute,
	}, load)
}

func beforeAvast(ctx context.Context, load loader) (User, error) {
	return avast.NewWithData[User](
		avast.Context(ctx),
		avast.Attempts(5),
		avast.RetryIf(func(err error) bool { return !errors.Is(err, fs.ErrNotExist) }),
	).Do(func() (User, error) { return load(ctx) })
}

func fiveAttempts(ctx context.Context, load loader) (User, error) {
	return retry.DoValue(ctx, retry.Policy{Attempts: 5, If: retry.Not(retry.Is(fs.ErrNotExist))}, load)
}

func beforeSethvargo(ctx context.Context, load loader) (User, error) {
	waits := sethvargo.WithMaxRetries(4, sethvargo.NewExponential(100*time.Millisecond))
	return sethvargo.DoValue(ctx, waits, func(ctx context.Context) (User, error) {
		user, err := load(ctx)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			err = sethvargo.RetryableError(err)
		}
		return user, err
	})
}

func beforeFailsafe(ctx context.Context, load loader) (User, error) {
	policy := retrypolicy.NewBuilder[User]().WithMaxAttempts(5).AbortOnErrors(fs.ErrNotExist).Build()
	return failsafe.With(policy).WithContext(ctx).Get(func() (User, error) { return load(ctx) })
}

type result struct {
	User            User
	Calls           int
	Failed, TooMany bool
}

func runScript(ctx context.Context, call caller, script *testutil.Script) result {
	user, err := call(ctx, func(ctx context.Context) (User, error) {
		if err := script.Run(ctx); err != nil {
			return 0, err
		}
		return 7, nil
	})
	return result{user, script.Calls(), err != nil, err == errTooMany}
}

func TestBeforeAndAfterBehaveAlike(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name, pair := range map[string][2]caller{
			"matryer/try": {beforeTry, afterTry}, "cenkalti": {beforeCenkalti, afterCenkalti}, "avast": {beforeAvast, fiveAttempts},
			"by hand": {byHand, fiveAttempts}, "sethvargo": {beforeSethvargo, fiveAttempts}, "failsafe-go": {beforeFailsafe, fiveAttempts},
		} {
			for _, errs := range [][]error{{errDown, errDown, nil}, {errDown, fs.ErrNotExist}, {errDown}} {
				testutil.Equal(t, fmt.Sprint(name, errs),
					runScript(t.Context(), pair[1], testutil.Always(errs...)), runScript(t.Context(), pair[0], testutil.Always(errs...)))
			}
		}
	})
}

type StaleVersionError struct{}

func (*StaleVersionError) Error() string { return "stale version" }

var onStaleVersion = retry.Policy{
	Attempts: 4,
	If:       retry.As[*StaleVersionError](),
	Backoff:  retry.Constant(0),
}

func afterSpring(ctx context.Context, load loader) (User, error) {
	return retry.DoValue(ctx, onStaleVersion, load)
}

func TestTheAnnotationsFilterAndCount(t *testing.T) {
	stale := fmt.Errorf("save: %w", &StaleVersionError{})
	testutil.Equal(t, "stale", runScript(t.Context(), afterSpring, testutil.Always(stale)), result{Calls: 4, Failed: true})
	testutil.Equal(t, "another error", runScript(t.Context(), afterSpring, testutil.Always(errDown)), result{Calls: 1, Failed: true})
}

func tryAgain(ctx context.Context, tx retrysql.Transactor[*sql.Tx], save func(context.Context, *sql.Tx) (User, error)) (User, error) {
	policy := retry.Policy{Attempts: 2, If: retry.Any(retrysql.Transient, retry.As[*StaleVersionError]())}
	return retrysql.DoValue(ctx, policy, tx, save)
}

type serializationFailure struct{}

func (serializationFailure) Error() string    { return "could not serialize access" }
func (serializationFailure) SQLState() string { return "40001" }

func TestTheAspectsTimesCountsCallsEachInANewTransaction(t *testing.T) {
	for failure, want := range map[error]int{&StaleVersionError{}: 2, errDown: 1, serializationFailure{}: 2} {
		begun := 0
		_, err := tryAgain(t.Context(), func(_ context.Context, body func(*sql.Tx) error) error { begun++; return body(nil) },
			func(context.Context, *sql.Tx) (User, error) { return 0, failure })
		testutil.Matches(t, err, failure)
		testutil.Equal(t, "transactions", begun, want)
	}
}

func beforeRetryablehttp() *http.Client {
	client := retryablehttp.NewClient()
	client.RetryMax = 4
	client.RetryWaitMin, client.RetryWaitMax = 100*time.Millisecond, 5*time.Second
	return client.StandardClient()
}

func afterRetryablehttp() *http.Client {
	return &http.Client{Transport: &retryhttp.Transport{Policy: retry.Policy{
		Attempts: 5,
		Backoff:  retry.Exponential{Base: 100 * time.Millisecond, Max: 5 * time.Second},
	}}}
}

func TestGoRetryablehttpRepeatsAPOSTAndWeDoNot(t *testing.T) {
	for _, tc := range []struct {
		client    *http.Client
		get, post int
	}{{beforeRetryablehttp(), 200, 200}, {afterRetryablehttp(), 200, 503}} {
		url, _ := failingOnce(t, 503)
		testutil.Equal(t, "GET", statusOf(t)(tc.client.Get(url)), tc.get)
		url, _ = failingOnce(t, 503)
		testutil.Equal(t, "POST", statusOf(t)(tc.client.Post(url, "", nil)), tc.post)
	}
}
