package recipes

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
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
			if next == "" || next == token { // some APIs end by repeating the token
				return nil
			}
			token = next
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

func TestPagesEndWhereATokenRepeatsAndMayBeEmptyOrMany(t *testing.T) {
	for _, pages := range []int{0, 1, 10_000} {
		got, err := collect(allOrders(t.Context(), retry.Policy{}, func(_ context.Context, token string) ([]Order, string, error) {
			n, _ := strconv.Atoi(token)
			if n == pages {
				return nil, token, nil
			}
			return []Order{Order(n)}, strconv.Itoa(n + 1), nil
		}))
		testutil.OK(t, err)
		testutil.Equal(t, "orders", len(got), pages)
	}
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

func TestATokenStreamMayBeEmptyOrLong(t *testing.T) {
	for _, n := range []int{0, 100_000} {
		got, err := collect(tokens(t.Context(), retry.Policy{}, func(context.Context) iter.Seq2[string, error] {
			return func(yield func(string, error) bool) {
				for i := 0; i < n && yield("word", nil); i++ {
					continue
				}
			}
		}))
		testutil.OK(t, err)
		testutil.Equal(t, "tokens", len(got), n)
	}
}
