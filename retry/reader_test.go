package retry_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// A fakeSource reads as it is told to. It ignores its context.
type fakeSource struct {
	read   func(s *fakeSource, p []byte) (int, error)
	ctx    context.Context
	closed chan struct{} // a second Close panics
	reads  atomic.Int64
}

func (s *fakeSource) Read(p []byte) (int, error) { s.reads.Add(1); return s.read(s, p) }
func (s *fakeSource) Close() error               { close(s.closed); return errC }

type sources []*fakeSource

func (all *sources) add(ctx context.Context, read func(*fakeSource, []byte) (int, error)) io.ReadCloser {
	s := &fakeSource{read: read, ctx: ctx, closed: make(chan struct{})}
	*all = append(*all, s)
	return s
}

// opening returns an open whose sources all read alike.
func (all *sources) opening(read func(*fakeSource, []byte) (int, error)) func(context.Context, int64) (io.ReadCloser, error) {
	return func(ctx context.Context, _ int64) (io.ReadCloser, error) { return all.add(ctx, read), nil }
}

func (all sources) released(t *testing.T) {
	t.Helper()
	for i, s := range all {
		select {
		case <-s.closed:
			testutil.Misses(t, s.ctx.Err())
		default:
			t.Errorf("source %d is still open", i)
		}
	}
}

// silent blocks until it is closed, and then claims to be at its end.
func silent(s *fakeSource, _ []byte) (int, error) { <-s.closed; return 0, io.EOF }

func newReader(ctx context.Context, t *testing.T, p retry.Policy, open func(context.Context, int64) (io.ReadCloser, error)) io.ReadCloser {
	t.Helper()
	r, err := retry.NewReader(ctx, p, open)
	testutil.OK(t, err)
	return r
}

func TestAReaderGoesOnWhereItBroke(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const text = "abcdefg"
		p := retry.Policy{Attempts: 2, Budget: emptyBudget()}
		rec := testutil.Record(&p)
		var all sources
		r := newReader(t.Context(), t, p, func(ctx context.Context, offset int64) (io.ReadCloser, error) {
			return all.add(ctx, func(_ *fakeSource, p []byte) (int, error) {
				if offset == int64(len(text)) {
					return 0, io.EOF
				}
				return copy(p[:1], text[offset:]), errA // a byte together with the error
			}), nil
		})
		n, err := r.Read(nil)
		testutil.Equal(t, "an empty Read: bytes, reads of the source", []int64{int64(n), all[0].reads.Load()}, []int64{0, 0})
		testutil.OK(t, err)

		testutil.OK(t, iotest.TestReader(r, []byte(text)))

		all.released(t)
		testutil.OK(t, r.Close())
		testutil.Equal(t, "calls, and their attempts", []int{len(rec.Done), rec.Done[0].Attempt}, []int{1, 8})
	})
}

func TestNewReadersOwnErrors(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for want, tc := range map[error]struct {
		ctx    context.Context
		policy retry.Policy
		opens  int
	}{
		context.Canceled:       {ended, retry.Policy{}, 0},
		retry.ErrInvalidPolicy: {t.Context(), retry.Policy{Attempts: -1}, 0},
		retry.ErrMaxAttempts:   {t.Context(), retry.Policy{Attempts: 3, Backoff: noWait}, 3},
	} {
		rec := testutil.Record(&tc.policy)
		var contexts []context.Context
		r, err := retry.NewReader(tc.ctx, tc.policy, func(ctx context.Context, _ int64) (io.ReadCloser, error) {
			contexts = append(contexts, ctx)
			return nil, errA
		})
		testutil.Matches(t, err, want)
		testutil.Equal(t, "opens and calls", []int{len(contexts), len(rec.Done)}, []int{tc.opens, 1})
		testutil.Equal(t, "reader", r, nil)
		for _, ctx := range contexts {
			testutil.Misses(t, ctx.Err())
		}
	}
	_, err := retry.NewReader(t.Context(), retry.Policy{}, func(context.Context, int64) (io.ReadCloser, error) { return nil, nil })
	testutil.Says(t, err, "neither a source nor an error")
}

func TestAFailureIsNeverAPlainEOFAndIsRepeated(t *testing.T) {
	for name, failure := range map[string]error{"refused": io.EOF, "permanent": retry.Permanent(io.EOF)} {
		var all sources
		r := newReader(t.Context(), t, retry.Policy{If: retry.Is(errA), Backoff: noWait}, func(ctx context.Context, offset int64) (io.ReadCloser, error) {
			if offset > 0 {
				return nil, failure
			}
			return all.add(ctx, func(*fakeSource, []byte) (int, error) { return 1, errA }), nil
		})
		_, err := io.ReadAll(r)
		testutil.Matches(t, err, io.ErrUnexpectedEOF)
		testutil.Misses(t, err, io.EOF)
		testutil.OK(t, r.Close())
		_, again := r.Read(make([]byte, 1))
		testutil.Equal(t, name, again, err)
	}
}

func TestWhatFreesABlockedReader(t *testing.T) {
	broken := func(*fakeSource, []byte) (int, error) { return 0, errA }
	for name, tc := range map[string]struct {
		policy          retry.Policy
		read            func(*fakeSource, []byte) (int, error)
		cancelAt, close time.Duration
		want            error
	}{
		"the timeout":     {retry.Policy{Attempts: 1, AttemptTimeout: sec}, silent, time.Hour, time.Hour, retry.ErrAttemptTimeout},
		"the context":     {retry.Policy{}, silent, sec, time.Hour, errCause},
		"Close":           {retry.Policy{}, silent, time.Hour, sec, fs.ErrClosed},
		"Close in a wait": {retry.Policy{Backoff: retry.Constant(time.Hour)}, broken, time.Hour, sec, fs.ErrClosed},
	} {
		virtual(t, name, func(t *testing.T) {
			var all sources
			rec, start := testutil.Record(&tc.policy), time.Now()
			r := newReader(canceledAfter(t, tc.cancelAt), t, tc.policy, all.opening(tc.read))
			defer time.AfterFunc(tc.close, func() { _ = r.Close() }).Stop()

			_, err := r.Read(make([]byte, 1))

			testutil.Matches(t, err, tc.want)
			testutil.Equal(t, "time taken", time.Since(start), sec)
			all.released(t)
			testutil.Equal(t, "sources and calls", []int{len(all), len(rec.Done)}, []int{1, 1})
			testutil.Equal(t, "a success", rec.Done[0].Err == nil, tc.want == fs.ErrClosed)
		})
	}
}

func TestAttemptTimeoutBoundsOpenButNotTheTimeBetweenReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all sources
		r := newReader(t.Context(), t, retry.Policy{AttemptTimeout: sec}, func(ctx context.Context, _ int64) (io.ReadCloser, error) {
			if len(all) == 0 {
				<-ctx.Done()
			}
			return all.add(ctx, func(*fakeSource, []byte) (int, error) { time.Sleep(sec - 1); return 1, nil }), nil
		})
		for range 3 {
			time.Sleep(time.Hour)
			_, err := r.Read(make([]byte, 1))
			testutil.OK(t, err)
		}
		testutil.OK(t, r.Close())
		testutil.Equal(t, "reads of each source", []int64{all[0].reads.Load(), all[1].reads.Load()}, []int64{0, 3})
		all.released(t)
	})
}

func TestASourceThatOpensTooLateIsAFailedAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all sources
		_, err := retry.NewReader(t.Context(), retry.Policy{Attempts: 2, AttemptTimeout: sec}, func(ctx context.Context, _ int64) (io.ReadCloser, error) {
			time.Sleep(2 * sec)
			return all.add(ctx, silent), nil
		})
		testutil.Matches(t, err, retry.ErrAttemptTimeout, retry.ErrMaxAttempts)
		all.released(t)
	})
}

func TestAReadThatTimesOutKeepsTheSourcesError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReader(t.Context(), t, retry.Policy{Attempts: 1, AttemptTimeout: sec},
			new(sources).opening(func(s *fakeSource, _ []byte) (int, error) { <-s.closed; return 0, errB }))
		_, err := r.Read(make([]byte, 1))
		testutil.Matches(t, err, retry.ErrAttemptTimeout, errB)
	})
}

func TestTheEndOfTheContextClosesASourceThatNobodyIsReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all sources
		r := newReader(canceledAfter(t, sec), t, retry.Policy{}, all.opening(silent))
		time.Sleep(2 * sec)
		all.released(t)
		_, err := r.Read(make([]byte, 1))
		testutil.Matches(t, err, context.Canceled)
		testutil.Equal(t, "reads of the closed source", all[0].reads.Load(), 0)
	})
}

func TestAFailedOpensContextEndsBeforeItsRetry(t *testing.T) {
	var all sources
	var failed context.Context
	r := newReader(t.Context(), t, retry.Policy{Backoff: noWait}, func(ctx context.Context, _ int64) (io.ReadCloser, error) {
		if failed == nil {
			failed = ctx
			return nil, errA
		}
		testutil.Misses(t, failed.Err())
		return all.add(ctx, silent), nil
	})
	testutil.OK(t, r.Close())
}

func TestAHookMayCloseTheReader(t *testing.T) {
	var r io.ReadCloser
	closing := func(context.Context, retry.Event) { _ = r.Close() }
	r = newReader(t.Context(), t, retry.Policy{Backoff: retry.Constant(time.Hour), OnRetry: closing, OnDone: closing},
		new(sources).opening(func(*fakeSource, []byte) (int, error) { return 0, errA }))
	_, err := r.Read(make([]byte, 1))
	testutil.Matches(t, err, fs.ErrClosed)
}

func TestAReadDoesNotAllocate(t *testing.T) {
	r := newReader(t.Context(), t, retry.Policy{AttemptTimeout: time.Hour},
		new(sources).opening(func(_ *fakeSource, p []byte) (int, error) { return len(p), nil }))
	defer r.Close()
	buf := make([]byte, 32<<10)
	testutil.Equal(t, "allocations", testing.AllocsPerRun(1000, func() { _, _ = r.Read(buf) }), 0)
}

// flakyFile opens content, with failures, short reads and silences.
func flakyFile(r *rand.Rand, content []byte, all *sources) func(context.Context, int64) (io.ReadCloser, error) {
	return func(ctx context.Context, offset int64) (io.ReadCloser, error) {
		if r.IntN(6) == 0 {
			return nil, []error{errA, io.EOF}[r.IntN(2)]
		}
		rest := bytes.NewReader(content[offset:])
		return all.add(ctx, func(s *fakeSource, p []byte) (int, error) {
			time.Sleep(time.Duration(r.IntN(3)) * ms)
			n, err := rest.Read(p[:r.IntN(len(p)+1)])
			switch r.IntN(12) {
			case 0:
				return n, errA
			case 1:
				<-s.closed
				return n, []error{nil, io.EOF, fs.ErrClosed}[r.IntN(3)]
			}
			return n, err
		}), nil
	}
}

func TestAReaderGivesEachByteOnceAndInOrderOrAnError(t *testing.T) {
	endings := map[string]int{}
	for seed := range uint64(testutil.Size(400, 1500)) {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 3))
			content := []byte(fmt.Sprint(upTo(r.IntN(40))))
			p := retry.Policy{Attempts: 2 + r.IntN(4), AttemptTimeout: sec}
			rec := testutil.Record(&p)
			someTime := func() time.Duration { return time.Duration(r.IntN(15_000))*ms + ms/2 }
			var all sources
			var got []byte

			reader, err := retry.NewReader(canceledAfter(t, someTime()), p, flakyFile(r, content, &all))
			if err == nil {
				defer time.AfterFunc(someTime(), func() { _ = reader.Close() }).Stop()
			}
			for err == nil {
				buf := make([]byte, r.IntN(12))
				var n int
				n, err = reader.Read(buf)
				got = append(got, buf[:n]...)
				time.Sleep(time.Duration(r.IntN(30)/29) * 2 * sec)
			}

			synctest.Wait()
			if !bytes.HasPrefix(content, got) || err == io.EOF && len(got) != len(content) || len(rec.Done) != 1 {
				t.Errorf("seed %d: %q, then %v; OnDone: %v", seed, got, err, rec.Done)
			}
			all.released(t)
			endings[fmt.Sprint(err == io.EOF, rec.Done[0].Reason)]++
		})
	}
	testutil.Equal(t, fmt.Sprint("ways of ending: ", endings), len(endings), 4)
}
