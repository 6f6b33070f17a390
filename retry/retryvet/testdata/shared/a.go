package shared

import (
	"context"
	"database/sql"
	"time"

	"google.golang.org/grpc"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
	"github.com/retrykit/retrykit/retry/retryhttp"
	"github.com/retrykit/retrykit/retry/retrysql"
)

type client interface {
	Get(ctx context.Context, in *int, opts ...grpc.CallOption) (*int, error)
}

func wrong(ctx context.Context, c client, l *retrysql.Ledger[*sql.Tx]) {
	retry.Run(ctx, retry.Policy{Budget: &retry.Budget{}}, nil)                                      // want "this Budget is made"
	retry.DoValue[int](ctx, retry.Policy{Budget: new(retry.Budget)}, nil)                           // want "this Budget is made"
	retrysql.Once[*sql.Tx, int](ctx, retry.Policy{Budget: &retry.Budget{}}, l, retrysql.Key{}, nil) // want "this Budget is made"
	retry.Hedged[int](ctx, retry.Policy{}, new(retry.Hedge), nil)                                   // want "this Hedge is made"
	retry.Hedged[int](ctx, retry.Policy{}, &retry.Hedge{Ratio: 0.1}, nil)                           // want "this Hedge is made"
	c.Get(ctx, nil, retrygrpc.WithHedge(new(retry.Hedge{})))                                        // want "this Hedge is made"
	c.Get(ctx, nil, retrygrpc.WithPolicy(retry.Policy{Budget: &retry.Budget{}}))                    // want "this Budget is made"
}

type service struct {
	budget retry.Budget
	hedge  retry.Hedge
}

func (*service) getAll(context.Context, []int, ...grpc.CallOption) (int, error) { return 0, nil }

func right(ctx context.Context, s *service) {
	p, h := retry.Policy{Budget: &retry.Budget{}}, new(retry.Hedge)
	retry.Hedged[int](ctx, p, h, nil)
	retry.Hedged[int](ctx, retry.Policy{Budget: &s.budget}, &s.hedge, nil)
	retry.Hedged[int](ctx, retry.Policy{Budget: nil}, nil, nil)
	retry.Hedged[int](ctx, p, &retry.Hedge{After: time.Second}, nil)
	retry.Stream[int](ctx, retry.Policy{Budget: &retry.Budget{}}, 0, nil)
	retry.NewReader(ctx, retry.Policy{Budget: &retry.Budget{}}, nil)
	retry.Batch[int, int](ctx, retry.Policy{Budget: &retry.Budget{}}, nil, nil)
	retry.InBatches[int, int](ctx, retry.Policy{Budget: &retry.Budget{}}, nil, 1, nil)
	_ = retryhttp.Transport{Policy: retry.Policy{Budget: &retry.Budget{}}, Hedge: new(retry.Hedge)}
	retrygrpc.UnaryClientInterceptor(retry.Policy{Budget: &retry.Budget{}})
	grpc.WithDefaultCallOptions(retrygrpc.WithHedge(new(retry.Hedge)))
	s.getAll(ctx, nil, retrygrpc.WithHedge(new(retry.Hedge)))
}

var sharedHost retry.Host

func hosts(ctx context.Context, ping func(context.Context) error) {
	_ = retry.Run(ctx, retry.Policy{Host: new(retry.Host)}, ping) // want "this Host is made for this one call"
	_ = retry.Run(ctx, retry.Policy{Host: &sharedHost}, ping)
	_ = retry.Run(ctx, retry.Policy{Host: &retry.Host{Throttled: retry.All()}}, ping)
}
