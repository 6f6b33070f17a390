package retry_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestDelays(t *testing.T) {
	exact := func(e retry.Exponential) retry.Exponential { e.Jitter = retry.NoJitter; return e }
	for name, tc := range map[string]struct {
		backoff retry.Backoff
		want    map[int]time.Duration
	}{
		"Constant":         {oneSecond, map[int]time.Duration{1: sec, 99: sec}},
		"Schedule":         {retry.Schedule(seconds(1, 5, 3)), map[int]time.Duration{-1: sec, 1: sec, 2: 5 * sec, 3: 3 * sec, math.MaxInt: 3 * sec}},
		"empty Schedule":   {retry.Schedule{}, map[int]time.Duration{1: 0}},
		"defaults":         {exact(retry.Exponential{}), map[int]time.Duration{math.MinInt: 100 * ms, 1: 100 * ms, 2: 200 * ms, 7: 6400 * ms, 8: 6400 * ms}},
		"Factor":           {exact(retry.Exponential{Base: sec, Factor: 1.5}), map[int]time.Duration{1: sec, 3: 2250 * ms}},
		"Max below Base":   {exact(retry.Exponential{Base: sec, Max: ms}), map[int]time.Duration{1: ms, 2: ms}},
		"many failures":    {exact(retry.Exponential{Base: sec}), map[int]time.Duration{34: 64 * sec, 64: 64 * sec, 10_000: 64 * sec}},
		"the longest Max":  {exact(retry.Exponential{Base: sec, Max: math.MaxInt64}), map[int]time.Duration{34: 1 << 33 * sec, 35: math.MaxInt64, 64: math.MaxInt64, 10_000: math.MaxInt64}},
		"the longest Base": {exact(retry.Exponential{Base: math.MaxInt64}), map[int]time.Duration{1: math.MaxInt64, 2: math.MaxInt64}},
	} {
		for failures, want := range tc.want {
			if got := tc.backoff.Delay(failures, errA); got != want {
				t.Errorf("%s: Delay(%d) = %v, want %v", name, failures, got, want)
			}
		}
	}
}

func TestJitterIsUniformAtTheCapToo(t *testing.T) {
	const draws = 20_000
	for jitter, want := range map[retry.Jitter][4]float64{
		retry.FullJitter:  {0.25, 0.25, 0.25, 0.25},
		retry.EqualJitter: {0, 0, 0.5, 0.5},
	} {
		var quarters [4]float64
		for range draws {
			quarters[min(retry.Exponential{Max: 4 * sec, Jitter: jitter}.Delay(50, errA)/sec, 3)] += 1.0 / draws
		}
		for i := range quarters {
			if math.Abs(quarters[i]-want[i]) > 0.03 { // over 8 standard deviations
				t.Fatalf("jitter %d: shares of each quarter are %.3f, want %v", jitter, quarters, want)
			}
		}
	}
}

func TestABackoffFuncSeesCountAndErrorAndNegativeMeansNoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{Backoff: retry.BackoffFunc(func(failures int, err error) time.Duration {
			return time.Duration(failures*testutil.Holds[*codeError](t, err).code) * sec
		})}
		rec := testutil.Record(&p)
		testutil.OK(t, retry.Run(t.Context(), p, testutil.Fails(&codeError{-1}, &codeError{5}).Run))
		testutil.Equal(t, "delays", []time.Duration{rec.Retries[0].Delay, rec.Retries[1].Delay}, seconds(0, 10))
	})
}

func TestNoBackoffIsNegativeOrPassesItsCap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	anySize := func() int64 { return r.Int64() >> r.IntN(64) }
	for range 50_000 {
		checkBounds(t, anySize(), anySize(), 1+r.ExpFloat64(), r.IntN(3), int(anySize()))
	}
}

func FuzzBackoffBounds(f *testing.F) {
	f.Add(int64(sec), int64(0), 0.0, 0, 34)
	f.Add(int64(math.MaxInt64), int64(math.MaxInt64), math.MaxFloat64, 1, math.MaxInt)
	f.Add(int64(1), int64(1), 1.0, 1, math.MinInt)
	f.Add(int64(-1), int64(math.MinInt64), math.NaN(), 7, 0)
	f.Fuzz(checkBounds)
}

func checkBounds(t *testing.T, base, limit int64, factor float64, jitter, failures int) {
	e := retry.Exponential{Base: time.Duration(base), Max: time.Duration(limit), Factor: factor, Jitter: retry.Jitter(jitter)}
	for _, b := range []retry.Backoff{e, retry.Constant(base), retry.Schedule{e.Base, e.Max}, retry.Schedule{}} {
		if d := b.Delay(failures, errA); d < 0 {
			t.Fatalf("%#v.Delay(%d) = %v", b, failures, d)
		}
	}
	if (retry.Policy{Backoff: e}).Validate() != nil {
		return
	}
	d, exact := e.Delay(failures, errA), e
	exact.Jitter = retry.NoJitter
	top := exact.Delay(failures, errA)
	limitOrDefault := cmp.Or(float64(limit), 64*float64(cmp.Or(e.Base, 100*ms)))
	if d > top || e.Jitter == retry.EqualJitter && d < top/2 || top == 0 || float64(top) > limitOrDefault {
		t.Fatalf("%#v.Delay(%d) = %v, and %v without jitter", e, failures, d, top)
	}
}
