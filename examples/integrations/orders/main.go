// Orders is a shop that charges a provider once for each order that it has stored.
// It sends itself some orders, each of them twice, while the provider loses replies and
// declines some cards.
//
// It uses a temporary SQLite file. With -postgres it creates River's tables,
// retrykit_keys and shop_orders in that database, and leaves them there.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryhttp"
)

func main() {
	dsn := flag.String("postgres", "", "the `DSN` of a PostgreSQL to use in place of SQLite")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *dsn); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, dsn string) error {
	open := openPostgres
	if dsn == "" {
		dir, err := os.MkdirTemp("", "orders")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		open = openSQLite
		dsn = filepath.Join(dir, "shop.db")
	}
	db, err := open(dsn)
	if err != nil {
		return err
	}
	defer db.Close()

	payments := &provider{trouble: func(charges int) bool { return charges%3 != 0 }}
	paymentServer := httptest.NewServer(payments)
	defer paymentServer.Close()
	s, err := newShop(db, paymentServer.URL, retry.Policy{})
	if err != nil {
		return err
	}
	if err := s.migrate(ctx); err != nil {
		return err
	}
	if err := s.jobs.Start(ctx); err != nil {
		return err
	}
	defer func() { _ = s.jobs.Stop(ctx) }()
	shopServer := httptest.NewServer(s)
	defer shopServer.Close()

	placed, refused, err := sendOrders(ctx, shopServer.URL)
	if err != nil {
		return err
	}
	poll := retry.Policy{MaxElapsed: time.Minute, Backoff: retry.Constant(50 * time.Millisecond)}
	orders, err := retry.Until(ctx, poll, func(orders map[string]int) bool { return orders["pending"] == 0 }, s.countByStatus)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "orders placed: %d\norders rolled back: %d\ncharges made: %d\n", placed, refused, len(payments.charged()))
	fmt.Fprintf(out, "paid: %d, failed: %d, unknown: %d\n", orders["paid"], orders["failed"], orders["unknown"])
	return nil
}

func (s *shop) countByStatus(ctx context.Context) (map[string]int, error) {
	rows, err := s.db.QueryContext(ctx, "SELECT status FROM shop_orders")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	counts := map[string]int{}
	for rows.Next() {
		var status string
		if err := rows.Scan(&status); err != nil {
			return nil, err
		}
		counts[status]++
	}
	return counts, rows.Err()
}

func sendOrders(ctx context.Context, url string) (placed, refused int, err error) {
	for i := range 20 {
		o := order{Item: []string{"book", "lamp", "kettle", "unicorn"}[i%4], Cents: 100 + i}
		key := rand.Text()
		for range 2 {
			err = post(ctx, url, key, o)
		}
		switch {
		case err == nil:
			placed++
		case retryhttp.Status(http.StatusUnprocessableEntity)(err):
			refused++
		default:
			return 0, 0, err
		}
	}
	return placed, refused, nil
}
