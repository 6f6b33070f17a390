package retry_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestTheLevelOfACallsLastRecord(t *testing.T) {
	for want, errs := range map[string][]error{
		`level=DEBUG msg=succeeded name="" attempt=1 error=<nil> delay=0s elapsed=0s`:                 {},
		`level=INFO msg=succeeded name="" attempt=3 error=<nil> delay=0s elapsed=2s`:                  {errA, errA},
		`level=DEBUG msg="not retrying" name="" attempt=1 error=b delay=0s elapsed=0s`:                {retry.Permanent(errB)},
		`level=INFO msg="not retrying" name="" attempt=3 error=b delay=0s elapsed=2s`:                 {errA, errA, retry.Permanent(errB)},
		`level=WARN msg="not retrying" name="" attempt=1 error="outcome unknown" delay=0s elapsed=0s`: {retry.ErrOutcomeUnknown},
	} {
		virtual(t, want, func(t *testing.T) {
			p := retry.Policy{Backoff: oneSecond}
			rec := testutil.Record(&p)
			_ = retry.Run(t.Context(), p, testutil.Fails(errs...).Run)
			lines := rec.Lines()
			testutil.Equal(t, "the last record", lines[len(lines)-1], want)
		})
	}
}

func TestALongOutageWarnsAtGrowingIntervalsAndItsShutdownDoesNot(t *testing.T) {
	virtual(t, "8 hours", func(t *testing.T) {
		p := retry.Policy{Attempts: retry.Unlimited, Backoff: retry.Constant(30 * sec)}
		rec := testutil.Record(&p)
		testutil.Matches(t, retry.Run(canceledAfter(t, 8*time.Hour+sec), p, testutil.Always(errA).Run), context.Canceled)

		var warnedAt []string
		for _, line := range rec.Lines() {
			if _, elapsed, _ := strings.Cut(line, "elapsed="); strings.HasPrefix(line, "level=WARN") {
				warnedAt = append(warnedAt, elapsed)
			}
		}
		testutil.Equal(t, "warnings", warnedAt, strings.Fields("1m0s 2m0s 4m0s 8m0s 16m0s 32m0s 1h4m0s 2h8m0s 4h16m0s"))
	})
	virtual(t, "failures that do not last", func(t *testing.T) {
		p := retry.Policy{Attempts: 100, Backoff: retry.Constant(30 * sec)}
		rec := testutil.Record(&p)
		_ = retry.Run(canceledAfter(t, time.Hour), p, testutil.Always(retry.Progress(errA), errA).Run)
		_, _ = retry.Until(canceledAfter(t, 40*time.Minute), p, func(int) bool { return false }, testutil.Always(nil, errA).Value)
		if strings.Contains(rec.Log(), "WARN") {
			t.Error(rec.Log())
		}
	})
}

func TestSlogAndPlusVShowTheEarlierFailures(t *testing.T) {
	virtual(t, "three causes", func(t *testing.T) {
		secret := &url.Error{Op: "Get", URL: "https://api.example/SECRET", Err: errB}
		err := retry.Run(t.Context(), retry.Policy{Attempts: 3, Backoff: oneSecond}, testutil.Always(errA, secret, errC).Run)
		const message = "retry: gave up after 3 attempts (attempt limit): c"

		testutil.Equal(t, "%+v", fmt.Sprintf("%+v", err), message+"\n\telapsed: 2s\n\tearlier: a\n\tearlier: "+secret.Error())
		testutil.Equal(t, "other verbs", fmt.Sprintf("%v|%s|%q|%.5s", err, err, err, err), message+"|"+message+`|"`+message+`"|retry`)

		var out strings.Builder
		slog.New(slog.NewJSONHandler(&out, nil)).Error("failed", "error", err)
		var record struct{ Error json.RawMessage }
		testutil.OK(t, json.Unmarshal([]byte(out.String()), &record))
		testutil.Equal(t, "slog", string(record.Error),
			`{"message":"`+message+`","attempts":3,"elapsed":2000000000,"earlier":["a","Get \"https://api.example\": b"]}`)
	})
}

// A log's index gives each key one type.
func TestTheErrorOfARecordIsAlwaysText(t *testing.T) {
	var out strings.Builder
	p := retry.Policy{Attempts: 1, Logger: slog.New(slog.NewJSONHandler(&out, nil))}
	_ = retry.Run(t.Context(), p, testutil.Always(errA).Run)
	testutil.Contains(t, "log", out.String(), `"error":"retry: gave up after 1 attempt (attempt limit): a"`)
}

func TestALoopThatStopsAtAPartlyDoneBatchWarns(t *testing.T) {
	var p retry.Policy
	rec := testutil.Record(&p)
	err := retry.Run(t.Context(), p, func(ctx context.Context) error {
		_, err := retry.Batch(ctx, retry.Policy{Attempts: 1}, []int{1, 2}, func(context.Context, []int) ([]retry.Result[int], error) {
			return []retry.Result[int]{{}, {Err: errA}}, nil
		})
		return err
	})
	testutil.Matches(t, err, errA)
	testutil.Contains(t, "the log", rec.Log(), `level=WARN msg="not retrying" name="" attempt=1`)
}
