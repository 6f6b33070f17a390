package retryriver_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retryriver"
)

// A listener is an OnFailure and River's ErrorHandler.
type listener struct {
	mu       sync.Mutex
	failures []error // that OnFailure got
	last     []error // that the ErrorHandler got, of a job's last attempt
	script   *testutil.Script
}

func (l *listener) setup() setup {
	return setup{config: river.Config{ErrorHandler: l}, options: []retryriver.Option[email]{
		retryriver.OnFailure(func(ctx context.Context, _ *river.Job[email], err error) error {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.failures = append(l.failures, err)
			return l.script.Run(ctx)
		}),
	}}
}

func (l *listener) HandleError(_ context.Context, job *rivertype.JobRow, err error) *river.ErrorHandlerResult {
	l.mu.Lock()
	defer l.mu.Unlock()
	if job.Attempt >= job.MaxAttempts {
		l.last = append(l.last, err)
	}
	return nil
}

func (l *listener) HandlePanic(context.Context, *rivertype.JobRow, any, string) *river.ErrorHandlerResult {
	return nil
}

func status(code int) step { return failing(&retryhttp.StatusError{StatusCode: code}) }

func testOnFailure(t *testing.T, addr string) {
	p := retry.Policy{Attempts: 2, Backoff: retry.Constant(0), If: retry.Any(retry.Is(errDown), retryhttp.Transient)}
	panicking := func(context.Context, *river.Job[email]) error { panic("a bug") }
	applyingFirst := func(ctx context.Context, _ *river.Job[email]) error {
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		defer server.Close()
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, nil)
		req.Header.Set("Idempotency-Key", "1")
		resp, err := new(retryhttp.Transport).RoundTrip(req)
		return errors.Join(err, resp.Body.Close(), errRefused)
	}
	for name, tc := range map[string]struct {
		steps   []step
		runs    int
		says    string
		unknown bool
	}{
		"a refusal":                    {[]step{failing(errRefused)}, 1, "refused", false},
		"throttles":                    {[]step{status(429)}, 2, "HTTP 429", false},
		"no connection":                {[]step{failing(&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED})}, 2, "dial", false},
		"a decline after a 503":        {[]step{status(503), status(402)}, 2, "HTTP 402", false},
		"a 401 after a 503":            {[]step{status(503), status(401)}, 2, "HTTP 401", true},
		"an error that shows nothing":  {[]step{failing(errDown)}, 2, "down", true},
		"a refusal after a write":      {[]step{applyingFirst}, 1, "refused", true},
		"panics":                       {[]step{panicking}, 2, "a bug", true},
		"JobCancel":                    {[]step{failing(river.JobCancel(errRefused))}, 1, "refused", false},
		"an error that JSON would not": {[]step{failing(errors.New("a\x00b"))}, 1, "ab", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := &listener{script: testutil.Fails(river.JobCancel(errors.New("the database is down")), river.JobSnooze(0))}
			q := l.setup().newQueue(t, addr, p, tc.steps...)
			ending := discarded
			if name == "JobCancel" {
				ending = cancelled
			}
			job := q.expect(q.insert(nil), ending, tc.runs)

			testutil.Equal(t, "runs of OnFailure, and of OnDone", []int{len(l.failures), len(q.rec.Done)}, []int{3, 1})
			testutil.Says(t, l.failures[2], tc.says)
			testutil.Judges(t, "unknown", retry.Is(retry.ErrOutcomeUnknown), l.failures[2], tc.unknown)
			testutil.Equal(t, "the key is left for the operator", strings.Contains(string(job.Metadata), q.keys[0]), tc.unknown)
			testutil.Contains(t, "errors", fmt.Sprint(job.Errors), "OnFailure: ", "the database is down", tc.says)
			testutil.Equal(t, "last errors that the ErrorHandler heard", len(l.last) == 1, ending == discarded)
		})
	}
}

// killed returns a queue with a job whose first run was killed so long ago.
func killed(t *testing.T, addr string, l *listener, opts *river.InsertOpts, ago time.Duration) (*queue, int64) {
	q := l.setup().newQueue(t, addr, retry.Policy{}, succeeding)
	testutil.OK(t, q.Stop(t.Context()))
	id := q.insert(opts)
	q.exec("UPDATE river_job SET state = 'running', attempt = 1, attempted_at = now() - $1::interval, scheduled_at = now() - interval '9 days'", ago)
	q.start()
	q.awaitRescue(id, 1)
	return q, id
}

func testOnFailureAfterAKill(t *testing.T, addr string) {
	l := &listener{script: testutil.Fails()}
	q, id := killed(t, addr, l, &river.InsertOpts{MaxAttempts: 1}, 2*time.Hour)
	q.expect(id, discarded, 0)
	testutil.Matches(t, l.failures[0], retry.ErrOutcomeUnknown)
	testutil.Says(t, l.failures[0], "killed")
}

func testStaleAfterAKill(t *testing.T, addr string) {
	l := &listener{script: testutil.Fails()}
	q, id := killed(t, addr, l, nil, 23*time.Hour)
	q.expect(id, completed, 1)

	q, id = killed(t, addr, l, nil, 60*time.Hour)
	q.expect(id, discarded, 0)
	testutil.Matches(t, l.failures[0], retry.ErrOutcomeUnknown)
	testutil.Says(t, l.failures[0], "its key may be forgotten")
}
