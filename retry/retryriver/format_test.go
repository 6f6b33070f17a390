package retryriver_test

import (
	"context"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryriver"
)

func keyFor(t *testing.T, row rivertype.JobRow) (key string) {
	worker := retryriver.Worker(retry.Policy{}, func(_ context.Context, given string, _ *river.Job[email]) error {
		key = given
		return nil
	})
	row.ScheduledAt = time.Now()
	testutil.OK(t, worker.Work(t.Context(), &river.Job[email]{JobRow: &row}))
	return key
}

// The key was computed from the description in CONTRIBUTING.md, by another program.
func TestTheKeysFormatIsVersion1(t *testing.T) {
	const want = "72aade93-7184-851f-b3cb-3ca533bac58f"
	row := rivertype.JobRow{
		ID: 7, CreatedAt: time.UnixMicro(1767225600123456), Kind: "email", Attempt: 1,
		EncodedArgs: []byte(`{"n":9007199254740993,"to":"ann"}`),
	}
	testutil.Equal(t, "key", keyFor(t, row), want)

	same := row
	same.Attempt = 9
	same.CreatedAt = row.CreatedAt.In(time.FixedZone("", 3600))
	same.EncodedArgs = []byte(`{"n": 9007199254740993, "to": "ann"}`)
	testutil.Equal(t, "key, as another driver might give the job", keyFor(t, same), want)

	for field, change := range map[string]func(*rivertype.JobRow){
		"ID":        func(r *rivertype.JobRow) { r.ID++ },
		"CreatedAt": func(r *rivertype.JobRow) { r.CreatedAt = r.CreatedAt.Add(time.Microsecond) },
		"Kind":      func(r *rivertype.JobRow) { r.Kind = "charge" },
		"arguments": func(r *rivertype.JobRow) { r.EncodedArgs = []byte(`{"n":9007199254740992,"to":"ann"}`) },
	} {
		other := row
		change(&other)
		if keyFor(t, other) == want {
			t.Errorf("a job with another %s has the same key", field)
		}
	}
}

func TestVersion1OfTheMetadataIsRead(t *testing.T) {
	p := retry.Policy{Attempts: 100, Rules: []retry.Rule{{Attempts: 31}}}
	rec := testutil.Record(&p)
	worker := retryriver.Worker(p, func(context.Context, string, *river.Job[email]) error { return errDown })

	err := worker.Work(t.Context(), &river.Job[email]{JobRow: &rivertype.JobRow{Attempt: 24, MaxAttempts: 25, Metadata: []byte(
		`{"retrykit": {"due": "2020-01-01T00:00:00Z", "failures": 30, "of_policy": 30, "of_rule": [30], "in_doubt": true, "uncounted": 7}}`,
	)}})

	testutil.Matches(t, err, errDown, retry.ErrMaxAttempts, retry.ErrOutcomeUnknown)
	testutil.Equal(t, "attempt", rec.Done[0].Attempt, 31)
	testutil.Equal(t, "the year it was due", time.Now().Add(time.Hour-rec.Done[0].Elapsed).UTC().Year(), 2020)
}
