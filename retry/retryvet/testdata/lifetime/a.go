package lifetime

import (
	"context"
	"database/sql"
	"net/http"

	"github.com/jackc/pgx/v5"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

type response = http.Response

func wrong(ctx context.Context, p retry.Policy, h *retry.Hedge, tx retrysql.Transactor[*sql.Tx]) {
	retry.Hedged(ctx, p, h, func(context.Context, int) (*response, error) { return http.Get("") })           // want "Hedged ends the context of this .response.*Transport.Hedge"
	retry.Hedged(ctx, p, h, func(context.Context, int) (*sql.Rows, error) { return nil, nil })               // want "Hedged ends the context of this .sql.Rows"
	retrysql.DoValue(ctx, p, tx, func(_ context.Context, tx *sql.Tx) (*sql.Rows, error) { return nil, nil }) // want "the transaction ends before the caller can read"
	retrysql.DoValue(ctx, p, tx, func(context.Context, *sql.Tx) (rows pgx.Rows, err error) { return })       // want "the transaction ends before"
}

func right(ctx context.Context, p retry.Policy, h *retry.Hedge, tx retrysql.Transactor[*sql.Tx]) {
	retry.DoValue(ctx, p, func(context.Context) (*http.Response, error) { return http.Get("") })
	retry.DoValue(ctx, p, func(context.Context) (*sql.Rows, error) { return nil, nil })
	retry.Hedged(ctx, p, h, func(context.Context, int) ([]byte, error) { return nil, nil })
	retry.Hedged(ctx, p, h, func(context.Context, int) (*http.Response, error) {
		resp, err := http.Head("")
		resp.Body = http.NoBody
		return resp, err
	})
	retrysql.DoValue(ctx, p, tx, func(context.Context, *sql.Tx) (sql.Result, error) { return nil, nil })
	retrysql.DoValue(ctx, p, tx, func(context.Context, *sql.Tx) (*http.Response, error) { return nil, nil })
}
