package interop

// This file tests the one rule: every shape of call, around everything that an adapter notes.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retrysql"
)

var (
	errOwn = errors.New("the function's own error")
	thrice = retry.Policy{Attempts: 3, Backoff: retry.Constant(0), If: retry.All()}
)

type work = func(context.Context) error

func inMemory(_ context.Context, body func(int) error) error { return body(0) }

func valueOf(fn work) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) { return 0, fn(ctx) }
}

func errorOf[T any](_ T, err error) error { return err }

func streamOf(ctx context.Context, p retry.Policy, fn func(context.Context, int, *retry.Feed[int, int]) error) (items []int, _ error) {
	for item, err := range retry.Stream(ctx, p, 0, fn) {
		if err != nil {
			return items, err
		}
		items = append(items, item)
	}
	return items, nil
}

type shape struct {
	call        func(context.Context, retry.Policy, work) error
	onlyReads   bool
	transaction bool
}

var shapes = map[string]shape{
	"Run": {call: retry.Run},
	"DoValue": {call: func(ctx context.Context, p retry.Policy, fn work) error {
		return errorOf(retry.DoValue(ctx, p, valueOf(fn)))
	}},
	"Run with a timeout": {call: func(ctx context.Context, p retry.Policy, fn work) error {
		p.AttemptTimeout = time.Minute
		return retry.Run(ctx, p, fn)
	}},
	"Do": {call: func(ctx context.Context, p retry.Policy, fn work) error {
		return errorOf(retry.Do(ctx, p, func(ctx context.Context, _ int) (int, bool, error) { return 0, true, fn(ctx) }))
	}},
	"retrysql": {transaction: true, call: func(ctx context.Context, p retry.Policy, fn work) error {
		return retrysql.Run(ctx, p, inMemory, func(ctx context.Context, _ int) error { return fn(ctx) })
	}},
	"Stream": {call: func(ctx context.Context, p retry.Policy, fn work) error {
		return errorOf(streamOf(ctx, p, func(ctx context.Context, _ int, _ *retry.Feed[int, int]) error { return fn(ctx) }))
	}},
	"NewReader": {call: func(ctx context.Context, p retry.Policy, fn work) error {
		return errorOf(retry.NewReader(ctx, p, func(ctx context.Context, _ int64) (io.ReadCloser, error) { return nil, fn(ctx) }))
	}},
	"Batch": {call: func(ctx context.Context, p retry.Policy, fn work) error {
		return errorOf(retry.Batch(ctx, p, []int{1}, func(ctx context.Context, _ []int) ([]retry.Result[int], error) { return nil, fn(ctx) }))
	}},
	"Until": {onlyReads: true, call: func(ctx context.Context, p retry.Policy, fn work) error {
		return errorOf(retry.Until(ctx, p, func(int) bool { return true }, valueOf(fn)))
	}},
	"Hedged": {onlyReads: true, call: func(ctx context.Context, p retry.Policy, fn work) error {
		return errorOf(retry.Hedged(ctx, p, nil, func(ctx context.Context, _ int) (int, error) { return 0, fn(ctx) }))
	}},
}

// peers are an HTTP and a gRPC server, which answer with the status that a call names.
type peers struct {
	url    string
	client *http.Client
	conn   *grpc.ClientConn
}

func startPeers(t *testing.T) *peers {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.URL.Path[1:])
		w.WriteHeader(code)
	}))
	t.Cleanup(web.Close)
	rpc := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		if code, _ := strconv.Atoi(strings.TrimPrefix(method, "/shop.Shop/")); code != 0 {
			return status.Error(codes.Code(code), "failed")
		}
		return stream.SendMsg(new(emptypb.Empty))
	}))
	listener := testutil.Listen(t)
	go func() { _ = rpc.Serve(listener) }()
	t.Cleanup(rpc.Stop)
	once := retry.Policy{Attempts: 1}
	conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(once)))
	testutil.OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return &peers{web.URL, &http.Client{Transport: &retryhttp.Transport{Base: web.Client().Transport, Policy: once}}, conn}
}

// send fails with errOwn if the request has succeeded.
func (p *peers) send(method string, code int, key ...string) work {
	return func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, method, fmt.Sprint(p.url, "/", code), nil)
		if err != nil {
			return err
		}
		if key != nil {
			req.Header["Idempotency-Key"] = key
		}
		resp, err := p.client.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return cmp.Or(retryhttp.CheckStatus(resp), errOwn)
	}
}

func (p *peers) invoke(code codes.Code, opts ...grpc.CallOption) work {
	return func(ctx context.Context) error {
		return cmp.Or(p.conn.Invoke(ctx, fmt.Sprint("/shop.Shop/", int(code)), new(emptypb.Empty), new(emptypb.Empty), opts...), errOwn)
	}
}

func batchWith(p retry.Policy, second error) work {
	return func(ctx context.Context) error {
		return cmp.Or(errorOf(retry.Batch(ctx, p, []int{1, 2}, func(context.Context, []int) ([]retry.Result[int], error) {
			return []retry.Result[int]{{}, {Err: retry.Permanent(second)}}, nil
		})), errOwn)
	}
}

// breakingStream gives out an item, moves its cursor by step, and breaks.
func breakingStream(step int) work {
	return func(ctx context.Context) error {
		return errorOf(streamOf(ctx, thrice, func(_ context.Context, from int, feed *retry.Feed[int, int]) error {
			if from == 0 {
				feed.Send(1, step)
			}
			return errOwn
		}))
	}
}

var errorForms = map[string]func(error) error{
	"kept":     func(err error) error { return err },
	"wrapped":  func(err error) error { return fmt.Errorf("checkout: %w", err) },
	"replaced": func(error) error { return errors.New("an SDK's own") },
}

// attemptsOf returns how often call ran fn, the error of the last run, and call's error.
func attemptsOf(fn work, form func(error) error, call func(work) error) (attempts int, own, err error) {
	err = call(func(ctx context.Context) error {
		attempts++
		own = form(fn(ctx))
		return own
	})
	return attempts, own, err
}

func TestNoLoopRepeatsWhatAnAdapterHasNoted(t *testing.T) {
	p := startPeers(t)
	notes := map[string]struct {
		do      work
		unknown bool
		says    string
	}{
		"a POST's 500":            {p.send(http.MethodPost, 500), true, "POST " + p.url},
		"a POST's success":        {p.send(http.MethodPost, 200), true, "POST " + p.url},
		"a gRPC call's Internal":  {p.invoke(codes.Internal), true, "/shop.Shop/"},
		"a gRPC call's success":   {p.invoke(codes.OK), true, "/shop.Shop/"},
		"a batch, partly done":    {batchWith(thrice, errOwn), false, "batch"},
		"a batch, done":           {batchWith(thrice, nil), false, "batch"},
		"a stream with no cursor": {breakingStream(0), false, "stream"},
		"a commit": {func(ctx context.Context) error {
			return cmp.Or(retrysql.Run(ctx, thrice, inMemory, func(context.Context, int) error { return nil }), errOwn)
		}, false, "another transaction"},
	}
	idempotent := thrice
	idempotent.Idempotent = true
	for shapeName, shape := range shapes {
		for noteName, note := range notes {
			for formName, form := range errorForms {
				t.Run(shapeName+"/"+noteName+"/"+formName, func(t *testing.T) {
					alone := func(p retry.Policy) func(work) error {
						return func(fn work) error { return shape.call(t.Context(), p, fn) }
					}
					nested := func(p retry.Policy) func(work) error {
						return func(fn work) error {
							return retry.Run(t.Context(), thrice, func(ctx context.Context) error { return shape.call(ctx, p, fn) })
						}
					}
					stops := !shape.onlyReads && (noteName != "a commit" || shape.transaction)
					attempts, own, err := attemptsOf(note.do, form, alone(thrice))
					testutil.Matches(t, err, own)
					inNest, _, _ := attemptsOf(note.do, form, nested(thrice))
					if !stops {
						testutil.Equal(t, "attempts, alone and in a loop", []int{attempts, inNest}, []int{3, 9})
						return
					}
					testutil.Equal(t, "attempts", attempts, 1)
					testutil.Says(t, err, note.says, "Policy.Idempotent")
					testutil.Judges(t, "unknown", retry.Is(retry.ErrOutcomeUnknown), err, note.unknown)
					if noteName != "a commit" { // which stops only retrysql's loops
						testutil.Equal(t, "attempts in a loop", inNest, 1)
					}

					attempts, _, err = attemptsOf(note.do, form, nested(idempotent))
					testutil.Equal(t, "attempts under Policy.Idempotent, in a loop", attempts, 9)
					testutil.Judges(t, "unknown, under Policy.Idempotent,", retry.Is(retry.ErrOutcomeUnknown), err, note.unknown)

					attempts, _, _ = attemptsOf(note.do, func(err error) error { return retry.Idempotent(form(err)) }, alone(thrice))
					testutil.Equal(t, "attempts if the error is marked", attempts, 3)
				})
			}
		}
	}
}

func TestEveryLoopRepeatsWhatIsSafe(t *testing.T) {
	p := startPeers(t)
	for workName, do := range map[string]work{
		"a read":                 p.send(http.MethodGet, 500),
		"a PUT":                  p.send(http.MethodPut, 200),
		"a keyed POST":           p.send(http.MethodPost, 500, "key"),
		"a refused POST":         p.send(http.MethodPost, 429),
		"an idempotent RPC":      p.invoke(codes.Unavailable, retrygrpc.Idempotent()),
		"a refused RPC":          p.invoke(codes.Aborted),
		"an idempotent batch":    batchWith(retry.Policy{Idempotent: true}, errOwn),
		"a stream with a cursor": breakingStream(1),
	} {
		for shapeName, shape := range shapes {
			for formName, form := range errorForms {
				attempts, _, err := attemptsOf(do, form, func(fn work) error { return shape.call(t.Context(), thrice, fn) })
				testutil.Equal(t, fmt.Sprint("attempts of ", shapeName, " around ", workName, ", ", formName), attempts, 3)
				testutil.Matches(t, err, retry.ErrMaxAttempts)
			}
		}
	}
}

func TestAnErrorThatWouldNotBeRetriedComesBackAsItIs(t *testing.T) {
	post := startPeers(t).send(http.MethodPost, 200)
	testutil.Equal(t, "refused by If", retry.Run(t.Context(), retry.Policy{If: retry.Any()}, post), errOwn)
	testutil.Equal(t, "Permanent", retry.Run(t.Context(), thrice, func(ctx context.Context) error { return retry.Permanent(post(ctx)) }), errOwn)
}

func TestTheFailedItemsOfABulkPOSTAreRetried(t *testing.T) {
	post := startPeers(t).send(http.MethodPost, 200)
	var sent [][]int
	_, err := retry.Batch(t.Context(), thrice, []int{1, 2}, func(ctx context.Context, pending []int) ([]retry.Result[int], error) {
		sent = append(sent, pending)
		if len(sent) == 2 {
			return nil, errOwn // before it has sent anything
		}
		results := make([]retry.Result[int], len(pending))
		if err := post(ctx); len(pending) == 2 {
			results[1].Err = err
		}
		return results, nil
	})
	testutil.OK(t, err)
	testutil.Equal(t, "sent", sent, [][]int{{1, 2}, {2}, {2}})
}

func TestWhatReadsByPOSTResumesOnceItsCursorHasMoved(t *testing.T) {
	post := startPeers(t).send(http.MethodPost, 200)
	items, err := streamOf(t.Context(), thrice, func(ctx context.Context, from int, feed *retry.Feed[int, int]) error {
		err := post(ctx)
		switch from {
		case 0:
			feed.Send(1, 1)
		case 1:
			feed.Skip(2)
		default:
			feed.Skip(from) // a heartbeat
		}
		return err
	})
	testutil.Equal(t, "items", items, []int{1})
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)

	opens := 0
	r, err := retry.NewReader(t.Context(), thrice, func(ctx context.Context, offset int64) (io.ReadCloser, error) {
		opens++
		next := "ab"[offset:min(offset+1, 2)]
		return io.NopCloser(io.MultiReader(strings.NewReader(next), iotest.ErrReader(post(ctx)))), nil
	})
	testutil.OK(t, err)
	text, err := io.ReadAll(r)
	testutil.Equal(t, "text and opens", fmt.Sprint(string(text), opens), "ab3")
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
}

func TestAPollByPOSTGoesOnAndSoDoesALoopThatBeginsAfterAWrite(t *testing.T) {
	post := startPeers(t).send(http.MethodPost, 200)
	polls := 0
	testutil.OK(t, retry.Run(t.Context(), thrice, func(ctx context.Context) error {
		_ = post(ctx)
		_, err := retry.Until(ctx, thrice, func(n int) bool { return n == 3 }, func(ctx context.Context) (int, error) {
			_ = post(ctx)
			polls++
			return polls, nil
		})
		return errors.Join(err, retry.Run(ctx, thrice, testutil.Fails(errOwn, errOwn).Run))
	}))
}

func TestManyGoroutinesOfOneAttemptNoteAtOnce(t *testing.T) {
	p := startPeers(t)
	for writes, want := range []int{3, 1} {
		attempts := 0
		_ = retry.Run(t.Context(), thrice, func(ctx context.Context) error {
			attempts++
			var all sync.WaitGroup
			for i := range 50 {
				all.Go(func() { _ = p.send(http.MethodPost, 400)(ctx) })
				all.Go(func() { _ = retry.Run(ctx, thrice, p.send(http.MethodPost, 200, fmt.Sprint(i))) })
				if i < writes {
					all.Go(func() { _ = p.invoke(codes.OK)(ctx) })
				}
			}
			all.Wait()
			return errOwn
		})
		testutil.Equal(t, fmt.Sprint("attempts with ", writes, " writes"), attempts, want)
	}
}

func TestAWriteThatAnAttemptHasLeftBehindStopsItsLoopAndNoOther(t *testing.T) {
	var posts atomic.Int64
	arrived, release := make(chan struct{}, 3), make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posts.Add(1); arrived <- struct{}{}; <-release }))
	defer slow.Close()
	defer close(release)
	post := (&peers{url: slow.URL, client: &http.Client{Transport: &retryhttp.Transport{}}}).send(http.MethodPost, 200)
	startPost := func(ctx context.Context) {
		go func() { _ = post(ctx) }()
		<-arrived
	}

	err := retry.Run(t.Context(), thrice, func(ctx context.Context) error { startPost(ctx); return errOwn })
	testutil.Matches(t, err, retry.ErrOutcomeUnknown, errOwn)

	var attempt context.Context
	late := thrice
	late.OnRetry = func(context.Context, retry.Event) { startPost(attempt) }
	err = retry.Run(t.Context(), late, func(ctx context.Context) error { attempt = ctx; return errOwn })
	testutil.Matches(t, err, retry.ErrOutcomeUnknown, errOwn)
	testutil.Equal(t, "POSTs", posts.Load(), 2)

	next := testutil.Fails(errOwn)
	testutil.OK(t, retry.Run(t.Context(), thrice, func(ctx context.Context) error {
		if next.Calls() == 0 {
			startPost(attempt) // of a call that has ended
		}
		return next.Run(ctx)
	}))
}
