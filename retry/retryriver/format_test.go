package retryriver_test

import (
	"context"
	"encoding/json"
	"math"
	"os"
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
	p := retry.Policy{Attempts: 100, MaxElapsed: math.MaxInt64, Rules: []retry.Rule{{Attempts: 31}}}
	rec := testutil.Record(&p)
	worker := retryriver.Worker(p, func(context.Context, string, *river.Job[email]) error { return errDown })

	err := worker.Work(t.Context(), &river.Job[email]{JobRow: &rivertype.JobRow{Attempt: 24, MaxAttempts: 25, Metadata: []byte(
		`{"retrykit": {"due": "2020-01-01T00:00:00Z", "failures": 30, "of_policy": 30, "of_rule": [30], "in_doubt": true, "uncounted": 7}}`,
	)}})

	testutil.Matches(t, err, errDown, retry.ErrMaxAttempts, retry.ErrOutcomeUnknown)
	testutil.Equal(t, "attempt", rec.Done[0].Attempt, 31)
	testutil.Equal(t, "the year it was due", time.Now().Add(time.Hour-rec.Done[0].Elapsed).UTC().Year(), 2020)
}

// testdata/version1.json holds rows that de8c60c wrote under this policy, with their keys. It never changes.
func testVersion1Rows(t *testing.T, addr string) {
	p := retry.Policy{Attempts: 5, Backoff: retry.Constant(0), Rules: []retry.Rule{{If: retry.Is(errRefused), Attempts: 4}}}
	text, err := os.ReadFile("testdata/version1.json")
	testutil.OK(t, err)
	var rows []struct {
		Name, Key string
		At        time.Time
		Row       json.RawMessage
	}
	testutil.OK(t, json.Unmarshal(text, &rows))
	// The number of the next run, and how many runs are left if each fails with errRefused.
	want := map[string][2]int{
		"scheduled": {1, 4}, "pending": {1, 4}, "retryable after two failures": {3, 3}, "retryable with an unknown outcome": {2, 4},
		"snoozed": {1, 4}, "snoozed after a failure": {2, 4}, "past River's limit": {4, 2},
		"cancelled": {3, 4}, "discarded": {6, 4}, "completed": {3, 4},
		"running after a failure": {3, 4}, "available after a shutdown": {2, 4}, "rescued": {2, 4},
	}
	testutil.Equal(t, "rows", len(rows), len(want))
	for _, row := range rows {
		t.Run(row.Name, func(t *testing.T) {
			t.Parallel()
			var numbers []int
			q := newQueue(t, addr, p, func(_ context.Context, job *river.Job[email]) error {
				numbers = append(numbers, job.Attempt)
				return errRefused
			})
			testutil.OK(t, q.Stop(t.Context()))
			q.exec("INSERT INTO river_job SELECT * FROM json_populate_record(NULL::river_job, $1)", string(row.Row))
			q.exec(`UPDATE river_job SET scheduled_at = now(), attempted_at = now() - interval '2 hours', metadata = coalesce(jsonb_set(
				metadata, '{retrykit,due}', to_jsonb((metadata #>> '{retrykit,due}')::timestamptz + (now() - $1))), metadata)`, row.At)
			q.exec("UPDATE river_job SET state = 'available', finalized_at = NULL WHERE state <> 'running'") // as River or an operator would
			q.start()
			if row.Name == "running after a failure" {
				q.awaitRescue(1, 2)
			}

			q.expect(1, discarded, want[row.Name][1])
			testutil.Equal(t, "key", q.keys[0], row.Key)
			testutil.Equal(t, "the next run's number", numbers[0], want[row.Name][0])
		})
	}
}
