// Orders is a shop that charges a provider once for each order that it has stored.
// It sends itself some orders, each of them twice, while the provider loses replies.
//
// It uses a temporary SQLite file. With -postgres it creates River's tables,
// retrykit_keys and retrykit_orders in that database, and leaves them there.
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

	"github.com/riverqueue/river"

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
	s, err := newShop(db, paymentServer.URL)
	if err != nil {
		return err
	}
	if err := s.migrate(ctx); err != nil {
		return err
	}
	ended, unsubscribe := s.jobs.Subscribe(river.EventKindJobCompleted, river.EventKindJobCancelled)
	defer unsubscribe()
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
	for range placed {
		<-ended
	}
	fmt.Fprintf(out, "orders placed: %d\norders rolled back: %d\ncharges made: %d\n", placed, refused, len(payments.charged()))
	return nil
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
