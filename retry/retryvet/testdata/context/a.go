package context

import (
	"context"
	"database/sql"
	"log/slog"
	"net/http"

	"github.com/retrykit/retrykit/retry"
)

func call(context.Context) error { return nil }

func loggerFromContext(context.Context) *slog.Logger { return nil }

type job struct{ ctx context.Context }

func wrong(ctx context.Context, j job) {
	retry.Run(ctx, retry.Policy{}, func(_ context.Context) error {
		call(ctx) // want "ctx is the outer context, so AttemptTimeout and hedging cannot stop this attempt"
		return call(ctx)
	})
	retry.Do(ctx, retry.Policy{}, func(context.Context, int) (int, bool, error) {
		return 0, true, call(ctx) // want "ctx is the outer context"
	})
	retry.Run(ctx, retry.Policy{}, func(unused context.Context) error {
		ctx := context.WithValue(ctx, j, j) // want "ctx is the outer context"
		return call(ctx)
	})
	retry.Run(j.ctx, retry.Policy{}, func(context.Context) error {
		return call(j.ctx) // want "j.ctx is the outer context"
	})
}

func right(ctx, other context.Context, db *sql.DB) {
	retry.Run(ctx, retry.Policy{}, func(ctx context.Context) error { return call(ctx) })
	retry.Run(ctx, retry.Policy{}, func(own context.Context) error { call(ctx); return call(own) })
	retry.Run(ctx, retry.Policy{}, func(context.Context) error { return call(context.WithoutCancel(ctx)) })
	retry.Run(ctx, retry.Policy{}, func(context.Context) error { return call(other) })
	retry.Run(ctx, retry.Policy{}, func(context.Context) error {
		slog.InfoContext(ctx, "")
		loggerFromContext(ctx).Info("")
		go call(ctx)
		return ctx.Err()
	})
	retry.DoValue(ctx, retry.Policy{}, func(context.Context) (*sql.Rows, error) { return db.QueryContext(ctx, "") })
	retry.DoValue(ctx, retry.Policy{}, func(context.Context) (*http.Response, error) {
		req, _ := http.NewRequestWithContext(ctx, "GET", "", nil)
		return http.DefaultClient.Do(req)
	})
}
