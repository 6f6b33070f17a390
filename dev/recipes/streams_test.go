package recipes

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func collect[T any](seq iter.Seq2[T, error]) (items []T, err error) {
	for item, err := range seq {
		if err != nil {
			return items, err
		}
		items = append(items, item)
	}
	return items, nil
}

type Order int

type ListOrders func(ctx context.Context, token string) (page []Order, next string, err error)

func allOrders(ctx context.Context, p retry.Policy, list ListOrders) iter.Seq2[Order, error] {
	return retry.Stream(ctx, p, "", func(ctx context.Context, token string, feed *retry.Feed[Order, string]) error {
		for {
			page, next, err := list(ctx, token)
			if err != nil {
				return err
			}
			for _, order := range page {
				if !feed.Send(order, token) { // a page's items share its token
					return nil
				}
			}
			if token = next; token == "" {
				return nil
			}
			feed.Skip(token)
		}
	})
}

func TestPagesAreResumedAtTheirToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		faults := testutil.Always(errDown, nil)
		pages := map[string]struct {
			orders []Order
			next   string
		}{"": {[]Order{1, 2}, "b"}, "b": {nil, "c"}, "c": {[]Order{3}, ""}}
		got, err := collect(allOrders(t.Context(), retry.Policy{Attempts: 2}, func(ctx context.Context, token string) ([]Order, string, error) {
			return pages[token].orders, pages[token].next, faults.Run(ctx)
		}))
		testutil.OK(t, err)
		testutil.Equal(t, "orders", got, []Order{1, 2, 3})
	})
}

// get returns a response below 400. header holds names and values in turn.
func get(ctx context.Context, url string, header ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	if err := retryhttp.CheckStatus(resp); err != nil {
		_ = resp.Body.Close()
		return nil, err
	}
	return resp, nil
}

func events(ctx context.Context, url string) iter.Seq2[string, error] {
	p := retry.Policy{If: retryhttp.Transient, Attempts: retry.Unlimited, AttemptTimeout: time.Minute, MaxRetryAfter: time.Minute}
	return retry.Stream(ctx, p, "", func(ctx context.Context, id string, feed *retry.Feed[string, string]) error {
		resp, err := get(ctx, url, "Last-Event-ID", id)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode == http.StatusNoContent {
			return nil // the server's way to say that there is no more
		}
		var data []string
		lines := bufio.NewScanner(resp.Body)
		for lines.Scan() {
			field, value, _ := strings.Cut(lines.Text(), ":")
			switch value = strings.TrimPrefix(value, " "); {
			case field == "id":
				id = value
			case field == "data":
				data = append(data, value)
			case lines.Text() != "": // a comment, or a field that we ignore
			case data == nil:
				feed.Skip(id)
			case feed.Send(strings.Join(data, "\n"), id):
				data = nil
			default:
				return nil
			}
		}
		return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
	})
}

func TestServerSentEventsAreResumedAtTheLastID(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		last, _ := strconv.Atoi(r.Header.Get("Last-Event-ID"))
		if last == 3 {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		fmt.Fprintf(w, ": hello\n\nid: %d\r\ndata: event\ndata:%[1]d\n\nid: %d\ndata: half an ev", last+1, last+2)
	}))
	defer server.Close()
	got, err := collect(events(t.Context(), server.URL))
	testutil.OK(t, err)
	testutil.Equal(t, "events", got, []string{"event\n1", "event\n2", "event\n3"})
}

type Generate func(ctx context.Context) iter.Seq2[string, error]

func tokens(ctx context.Context, p retry.Policy, generate Generate) iter.Seq2[string, error] {
	return retry.Stream(ctx, p, struct{}{}, func(ctx context.Context, none struct{}, feed *retry.Feed[string, struct{}]) error {
		for token, err := range generate(ctx) {
			if err != nil || !feed.Send(token, none) {
				return err
			}
		}
		return nil
	})
}

func TestATokenStreamIsRetriedOnlyBeforeItsFirstToken(t *testing.T) {
	calls := 0
	got, err := collect(tokens(t.Context(), retry.Policy{Backoff: retry.Constant(0)}, func(context.Context) iter.Seq2[string, error] {
		return func(yield func(string, error) bool) {
			if calls++; calls < 3 || yield("Once", nil) {
				yield("", errDown)
			}
		}
	}))
	testutil.Matches(t, err, errDown)
	testutil.Equal(t, "tokens and calls", append(got, fmt.Sprint(calls)), []string{"Once", "3"})
}

func openObject(ctx context.Context, p retry.Policy, url, etag string) (io.ReadCloser, error) {
	return retry.NewReader(ctx, p, func(ctx context.Context, offset int64) (io.ReadCloser, error) {
		resp, err := get(ctx, url, "Range", fmt.Sprintf("bytes=%d-", offset), "If-Match", etag)
		if retryhttp.Status(http.StatusRequestedRangeNotSatisfiable)(err) {
			return http.NoBody, nil // nothing is left
		}
		if err != nil {
			return nil, err
		}
		if resp.StatusCode != http.StatusPartialContent && offset > 0 {
			_ = resp.Body.Close()
			return nil, retry.Permanent(errors.New("the store ignores Range"))
		}
		return resp.Body, nil
	})
}

func TestAnObjectIsReadInRangesOfOneVersion(t *testing.T) {
	const content = "0123456789"
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", fmt.Sprintf(`"%d"`, requests.Add(1)/6)) // changes during the second download
		w.Header().Set("Content-Type", "text/plain")
		whole := strings.NewReader(content)
		http.ServeContent(w, r, "", time.Time{}, struct {
			io.Reader
			io.Seeker
		}{io.LimitReader(whole, 3), whole})
	}))
	defer server.Close()
	for _, want := range []string{content + " <nil>", "012 HTTP 412 Precondition Failed"} {
		r, err := openObject(t.Context(), retry.Policy{If: retryhttp.Transient, Backoff: retry.Constant(0)}, server.URL, `"0"`)
		testutil.OK(t, err)
		got, err := io.ReadAll(r)
		testutil.Equal(t, "download", fmt.Sprint(string(got), " ", err), want)
	}
}

var userHedge = new(retry.Hedge) // one for each kind of call

func loadUser(ctx context.Context, replicas []loader) (User, error) {
	return retry.Hedged(ctx, retry.Policy{Attempts: 3}, userHedge, func(ctx context.Context, n int) (User, error) {
		return replicas[(n-1)%len(replicas)](ctx)
	})
}

func TestAStalledReplicaIsPassedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalled := false
		replicas := []loader{
			func(ctx context.Context) (User, error) {
				if stalled {
					<-ctx.Done()
				}
				return 1, ctx.Err()
			},
			func(context.Context) (User, error) { return 2, nil },
		}
		for i := range 21 {
			stalled = i == 20
			user, err := loadUser(t.Context(), replicas)
			testutil.OK(t, err)
			testutil.Equal(t, "who answered", user, User(1+i/20))
		}
	})
}
