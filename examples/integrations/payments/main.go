// Payments pays a shop through a proxy that loses replies, and each payment is
// charged once. It uses a temporary SQLite file. With -postgres it creates and drops
// a table retrykit_charges, and leaves its keys in retrykit_keys.
package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/retrykit/retrykit/retry/retrysql"
)

const payments = 100

func main() {
	dsn := flag.String("postgres", "", "the `DSN` of a PostgreSQL to use in place of SQLite")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *dsn); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, dsn string) (err error) {
	driver, dialect := "pgx", retrysql.Postgres
	if dsn == "" {
		dir, err := os.MkdirTemp("", "payments")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		driver, dialect, dsn = "sqlite", retrysql.SQLite, sqliteDSN(dir)
	}
	db, err := sql.Open(driver, dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	s, err := newShop(ctx, db, dialect)
	if err != nil {
		return err
	}
	defer func() {
		_, dropErr := db.ExecContext(ctx, "DROP TABLE retrykit_charges")
		err = errors.Join(err, dropErr)
	}()

	url, proxy, stop := s.serve()
	defer stop()
	for i := range payments {
		if _, err := sendPayment(ctx, url, rand.Text(), 100+i); err != nil {
			return err
		}
	}
	var charges int
	if err := db.QueryRowContext(ctx, "SELECT COUNT(*) FROM retrykit_charges").Scan(&charges); err != nil {
		return err
	}
	fmt.Fprintf(out, "payments: %d\nrequests sent: %d\nreplies lost: %d\ncharges made: %d\n", payments, proxy.requests.Load(), proxy.lost.Load(), charges)
	return nil
}

func sqliteDSN(dir string) string {
	return filepath.Join(dir, "shop.db") + "?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)"
}

// serve starts the shop behind a lossy proxy, and returns the proxy's URL.
func (s *shop) serve() (url string, proxy *lossyProxy, stop func()) {
	server := httptest.NewServer(http.HandlerFunc(s.pay))
	proxy = newLossyProxy(server.Listener.Addr().String())
	front := httptest.NewServer(proxy)
	return front.URL, proxy, func() { front.Close(); server.Close() }
}
