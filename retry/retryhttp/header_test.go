package retryhttp_test

import (
	"context"
	"math"
	"math/big"
	"net/http"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

// Virtual time begins at midnight on Saturday, 1 January 2000, UTC.
var retryAfters = map[string]time.Duration{
	"30": 30 * time.Second, " 30\t": 30 * time.Second, "0030": 30 * time.Second, "0": 0,
	"1.5": 1500 * time.Millisecond, "10.250": 10250 * time.Millisecond, ".5": 500 * time.Millisecond,

	"Sat, 01 Jan 2000 00:00:30 GMT":    30 * time.Second,
	"sat, 01 JAN 2000 00:00:30 GMT":    30 * time.Second,
	"Saturday, 01-Jan-00 00:00:30 GMT": 30 * time.Second,
	"sat, 01 jan 2000 00:00:30 gmt":    30 * time.Second,
	"Sat Jan  1 00:00:30 2000":         30 * time.Second,
	"Fri, 31 Dec 1999 23:59:59 GMT":    0,
	"Fri, 31 Dec 9999 23:59:59 GMT":    math.MaxInt64,

	"9223372036": 9223372036 * time.Second, "9223372037": math.MaxInt64, "99999999999999999999999": math.MaxInt64,

	"": 0, "-5": 0, "+5": 0, "NaN": 0, "Inf": 0, ".": 0, "1.2.3": 0, "1,5": 0, "5s": 0, "1 2": 0, "1e3": 0, "0x10": 0, "soon": 0, "99999999999999999999999x9": 0,
}

func TestRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for value, want := range retryAfters {
			for _, name := range []string{"Retry-After", "retry-after"} {
				testutil.Equal(t, name+": "+value, retryhttp.RetryAfter(http.Header{name: {value}}), want)
			}
		}
		testutil.Equal(t, "no header", retryhttp.RetryAfter(nil), 0)
		testutil.Equal(t, "no value", retryhttp.RetryAfter(http.Header{"Retry-After": nil}), 0)
	})
}

func TestRetryAfterBesideOtherHeaders(t *testing.T) {
	const second = time.Second
	for name, tc := range map[string]struct {
		header http.Header
		want   time.Duration
	}{
		"milliseconds win":     {http.Header{"Retry-After-Ms": {"1500"}, "Retry-After": {"2"}}, 1500 * time.Millisecond},
		"with a fraction":      {http.Header{"retry-after-ms": {"0.5"}}, 500 * time.Microsecond},
		"Azure's":              {http.Header{"X-Ms-Retry-After-Ms": {"3000"}, "Retry-After": {"2"}}, 3 * second},
		"AWS's":                {http.Header{"X-Amz-Retry-After": {"4000"}}, 4 * second},
		"invalid milliseconds": {http.Header{"Retry-After-Ms": {"soon"}, "Retry-After": {"2"}}, 2 * second},
		"a clock ahead":        {http.Header{"Date": {"Sat, 01 Jan 2000 01:00:00 GMT"}, "Retry-After": {"Sat, 01 Jan 2000 01:00:20 GMT"}}, 20 * second},
		"a clock behind":       {http.Header{"date": {"Fri, 31 Dec 1999 23:00:00 GMT"}, "Retry-After": {"Fri, 31 Dec 1999 23:00:20 GMT"}}, 20 * second},
		"an invalid Date":      {http.Header{"Date": {"today"}, "Retry-After": {"Sat, 01 Jan 2000 00:00:20 GMT"}}, 20 * second},
	} {
		synctest.Test(t, func(t *testing.T) { testutil.Equal(t, name, retryhttp.RetryAfter(tc.header), tc.want) })
	}
}

func TestTheTransportWaitsForRetryAfterUpToAMinute(t *testing.T) {
	for value, asked := range retryAfters {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			got, err := fetch(fake(http.NoBody, http.Header{"Retry-After": {value}}), request(t, http.MethodGet, fakeURL, nil))
			testutil.OK(t, err)
			status := 200
			if asked > time.Minute {
				status, asked = 503, 0
			}
			if waited := time.Since(start); got.Status != status || waited < asked || waited > asked+asked/10 {
				t.Errorf("%q: status %d after %v", value, got.Status, waited)
			}
		})
	}
}

func TestRetryAfterFromARealServer(t *testing.T) {
	overBoth(t, func(t *testing.T, p protocol) {
		date := time.Now().UTC().Add(50 * time.Second)
		for _, value := range []string{"50", date.Format(http.TimeFormat), date.Format("Monday, 02-Jan-06 15:04:05 GMT"), date.Format(time.ANSIC)} {
			s := p.serve(t, reply(429, "", "retry-after", value))
			ctx, cancel := context.WithCancel(t.Context())
			var delay time.Duration
			s.transport.Policy.OnRetry = func(_ context.Context, e retry.Event) { delay = e.Delay; cancel() }

			_, err := fetch(s.transport, s.get(t).WithContext(ctx))

			testutil.Matches(t, err, context.Canceled)
			if delay < time.Until(date)-time.Second || delay > 55*time.Second {
				t.Errorf("%q: a wait of %v", value, delay)
			}
		}
	})
}

func FuzzRetryAfter(f *testing.F) {
	for value := range retryAfters {
		f.Add(value)
	}
	digits := regexp.MustCompile(`^[0-9]+$`)
	f.Fuzz(func(t *testing.T, value string) {
		got := retryhttp.RetryAfter(http.Header{"Retry-After": {value}})
		if got < 0 {
			t.Fatalf("%q: %v", value, got)
		}
		if !digits.MatchString(value) {
			return
		}
		want := time.Duration(math.MaxInt64)
		if ns, _ := new(big.Int).SetString(value+"000000000", 10); ns.IsInt64() {
			want = time.Duration(ns.Int64())
		}
		testutil.Equal(t, value, got, want)
	})
}
