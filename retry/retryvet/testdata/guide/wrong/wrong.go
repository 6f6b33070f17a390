// Package wrong has one bug of each kind.
package wrong

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"io"
	"net/http"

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
)

func rollback(ctx context.Context, db *sql.DB) (ids []int, err error) {
	err = retrysql.Run(ctx, p, retrysql.Tx(db.BeginTx, nil), func(ctx context.Context, tx *sql.Tx) error {
		id, err := create(ctx, tx)
		ids = append(ids, id) // want "ids keeps"
		return err
	})
	return ids, err
}

func outside(ctx context.Context, db *sql.DB) error {
	return retrysql.Run(ctx, p, retrysql.Tx(db.BeginTx, nil), func(ctx context.Context, tx *sql.Tx) error {
		_, err := db.ExecContext(ctx, "UPDATE stock SET n = n - 1") // want "outside"
		return err
	})
}

func reader(ctx context.Context, url string, data []byte) error {
	body := bytes.NewReader(data)
	return retry.Run(ctx, p, func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, "PUT", url, body) // want "uses up"
		return send(req, err)
	})
}

var send func(*http.Request, error) error

func outerContext(ctx context.Context) error {
	return retry.Run(ctx, p, func(context.Context) error { return ping(ctx, "eu") }) // want "outer context"
}

func race(ctx context.Context) (host string, err error) {
	_, err = retry.Hedged(ctx, p, hedge, func(ctx context.Context, n int) (struct{}, error) {
		host = hosts[n%2] // want "may write"
		return struct{}{}, ping(ctx, host)
	})
	return host, err
}

func lifetime(ctx context.Context, url string) ([]byte, error) {
	resp, err := retry.Hedged(ctx, p, hedge, func(ctx context.Context, _ int) (*http.Response, error) { // want "ends the context"
		return get(ctx, url)
	})
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}

var policy = retry.Policy{Backoff: retry.Constant(5)} // want "nanoseconds"

var post func(context.Context, http.Header) error

func key(ctx context.Context) error {
	return retry.Run(ctx, p, func(ctx context.Context) error {
		return post(ctx, http.Header{"Idempotency-Key": {rand.Text()}}) // want "new idempotency key"
	})
}

func shared(ctx context.Context, load func(context.Context) error) error {
	return retry.Run(ctx, retry.Policy{Budget: &retry.Budget{}}, load) // want "for this one call"
}

func compare(ctx context.Context, load func(context.Context) error) bool {
	err := retry.Run(ctx, p, load)
	return err == io.EOF // want "wraps"
}
