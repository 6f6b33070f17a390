// Bank moves money between accounts from many goroutines, with optimistic
// locking. It uses a temporary SQLite file, or with -postgres a table
// retrykit_bank, which it creates and drops.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"sync"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"
)

const accounts, tellers, transfersEach = 4, 8, 50

func main() {
	dsn := flag.String("postgres", "", "the `DSN` of a PostgreSQL to use in place of SQLite")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *dsn); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, dsn string) (err error) {
	driver := "pgx"
	if dsn == "" {
		dir, err := os.MkdirTemp("", "bank")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		driver, dsn = "sqlite", filepath.Join(dir, "bank.db")+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)"
	}
	db, err := sql.Open(driver, dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxIdleConns(tellers)

	b, err := newBank(ctx, db)
	if err != nil {
		return err
	}
	defer func() {
		_, dropErr := db.ExecContext(ctx, "DROP TABLE retrykit_bank")
		err = errors.Join(err, dropErr)
	}()
	return trade(ctx, out, b)
}

func trade(ctx context.Context, out io.Writer, b *bank) error {
	var before, after, saves int
	if err := b.db.QueryRowContext(ctx, "SELECT SUM(balance) FROM retrykit_bank").Scan(&before); err != nil {
		return err
	}

	var wg sync.WaitGroup
	errs := make([]error, tellers)
	for teller := range tellers {
		wg.Go(func() {
			for i := 0; i < transfersEach && errs[teller] == nil; i++ {
				from := (teller + i) % accounts
				_, errs[teller] = b.transfer(ctx, from, (from+1)%accounts, 1+teller)
			}
		})
	}
	wg.Wait()

	if err := b.db.QueryRowContext(ctx, "SELECT SUM(balance), SUM(version) FROM retrykit_bank").Scan(&after, &saves); err != nil {
		return err
	}
	fmt.Fprintf(out, "total before: %d\ntransfers: %d\nretries: %d\ntotal after: %d\n", before, saves/2, b.retries.Load(), after)
	return errors.Join(errs...)
}
