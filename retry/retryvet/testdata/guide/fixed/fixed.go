// Package fixed is package wrong without its bugs.
package fixed

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

var (
	p     retry.Policy
	hedge = new(retry.Hedge)
	hosts = []string{"eu", "us"}

	create func(context.Context, *sql.Tx) (int, error)
	get    func(context.Context, string) (*http.Response, error)
	ping   func(context.Context, string) error
	send   func(*http.Request, error) error
)

func rollback(ctx context.Context, db *sql.DB) ([]int, error) {
	return retrysql.DoValue(ctx, p, retrysql.Tx(db.BeginTx, nil), func(ctx context.Context, tx *sql.Tx) ([]int, error) {
		id, err := create(ctx, tx)
		return []int{id}, err
	})
}

func outside(ctx context.Context, db *sql.DB) error {
	return retrysql.Run(ctx, p, retrysql.Tx(db.BeginTx, nil), func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE stock SET n = n - 1")
		return err
	})
}

func reader(ctx context.Context, url string, data []byte) error {
	return retry.Run(ctx, p, func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, "PUT", url, bytes.NewReader(data))
		return send(req, err)
	})
}

func outerContext(ctx context.Context) error {
	return retry.Run(ctx, p, func(ctx context.Context) error { return ping(ctx, "eu") })
}

func race(ctx context.Context) (string, error) {
	return retry.Hedged(ctx, p, hedge, func(ctx context.Context, n int) (string, error) {
		return hosts[n%2], ping(ctx, hosts[n%2])
	})
}

func lifetime(ctx context.Context, url string) ([]byte, error) {
	return retry.Hedged(ctx, p, hedge, func(ctx context.Context, _ int) ([]byte, error) {
		resp, err := get(ctx, url)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		return io.ReadAll(resp.Body)
	})
}

var policy = retry.Policy{Backoff: retry.Constant(5 * time.Second)}

var post func(context.Context, http.Header) error

func key(ctx context.Context) error {
	id := rand.Text()
	return retry.Run(ctx, p, func(ctx context.Context) error {
		return post(ctx, http.Header{"Idempotency-Key": {id}})
	})
}

var budget = &retry.Budget{}

func shared(ctx context.Context, load func(context.Context) error) error {
	return retry.Run(ctx, retry.Policy{Budget: budget}, load)
}

func compare(ctx context.Context, load func(context.Context) error) bool {
	err := retry.Run(ctx, p, load)
	return errors.Is(err, io.EOF)
}
