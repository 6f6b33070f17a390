package calls

import (
	"context"
	"database/sql"
	"io"

	"google.golang.org/grpc"

	again "github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
	. "github.com/retrykit/retrykit/retry/retrysql"

	"user/other/retry"
)

func call(context.Context) error { return nil }

type attempt = func(context.Context) error

func everyCall(ctx context.Context, p again.Policy, tx Transactor[*sql.Tx]) {
	type c = context.Context
	again.Run(ctx, p, (func(c) error { return call(ctx) }))                                                           // want "outer context"
	again.DoValue[int](ctx, p, func(c) (int, error) { return 0, call(ctx) })                                          // want "outer context"
	again.Do(ctx, p, func(c, int) (int, bool, error) { return 0, true, call(ctx) })                                   // want "outer context"
	again.Until(ctx, p, nil, func(c) (int, error) { return 0, call(ctx) })                                            // want "outer context"
	again.Hedged(ctx, p, nil, func(c, int) (int, error) { return 0, call(ctx) })                                      // want "outer context"
	again.Batch[int, int](ctx, p, nil, func(c, []int) ([]again.Result[int], error) { return nil, call(ctx) })         // want "outer context"
	again.InBatches[int, int](ctx, p, nil, 1, func(c, []int) ([]again.Result[int], error) { return nil, call(ctx) })  // want "outer context"
	Once(ctx, p, new(Ledger[*sql.Tx]), Key{}, func(c, *sql.Tx) (int, error) { return 0, call(ctx) })                  // want "outer context"
	again.Stream(ctx, p, 0, func(c, int, *again.Feed[int, int]) error { return call(ctx) })                           // want "outer context"
	again.NewReader(ctx, p, func(c, int64) (io.ReadCloser, error) { return nil, call(ctx) })                          // want "outer context"
	retrygrpc.Stream(ctx, p, 0, func(c, int) (grpc.ServerStreamingClient[int], error) { return nil, call(ctx) }, nil) // want "outer context"
	Run(ctx, p, tx, func(c, *sql.Tx) error { return call(ctx) })                                                      // want "outer context"
	DoValue(ctx, p, tx, func(c, *sql.Tx) (int, error) { return 0, call(ctx) })                                        // want "outer context"
}

func throughVariables(ctx context.Context, p again.Policy, given attempt) {
	twice := func(context.Context) error { return call(ctx) } // want "outer context"
	again.Run(ctx, p, twice)
	again.Run(ctx, p, twice)

	var later attempt
	later = attempt(func(context.Context) error { return call(ctx) }) // want "outer context"
	alias := later
	again.Run(ctx, p, alias)

	replaced := func(context.Context) error { return call(ctx) }
	replaced = given
	again.Run(ctx, p, replaced)

	var a, b attempt
	a, b = b, a
	again.Run(ctx, p, a)
	again.Run(ctx, p, call)
	again.Run(arguments())
}

func arguments() (context.Context, again.Policy, attempt) { return nil, again.Policy{}, nil }

func somebodyElses(ctx context.Context) {
	retry.Run(ctx, retry.Constant(5), func(context.Context) error { return call(ctx) })
}

var _ = again.Run(background, again.Policy{}, func(context.Context) error { return call(background) }) // want "outer context"

var background = context.Background()
