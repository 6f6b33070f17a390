// Durable delivers webhooks through River, a job queue on PostgreSQL, so that
// their retries outlive the process. River asks Policy.Next what to do.
//
//	durable -postgres DSN [URL...]
//
// It creates River's tables, queues a POST to each URL, and works on the queue
// until it is interrupted. Any number of copies may run at once.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

func main() {
	dsn := flag.String("postgres", "", "the `DSN` of a PostgreSQL")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, *dsn, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dsn string, urls []string) error {
	if dsn == "" {
		return errors.New("usage: durable -postgres DSN [URL...]")
	}
	pool, err := pgxpool.New(ctx, dsn)
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := migrate(ctx, pool); err != nil {
		return err
	}

	workers := river.NewWorkers()
	river.AddWorker(workers, &worker{})
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		Workers: workers,
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 10}},
	})
	if err != nil {
		return err
	}
	for _, url := range urls {
		if _, err := client.Insert(ctx, webhook{url}, nil); err != nil {
			return err
		}
	}
	if err := client.Start(ctx); err != nil {
		return err
	}
	fmt.Println("working")
	<-client.Stopped()
	return nil
}

// migrate creates River's tables, under a lock, since copies may start together.
func migrate(ctx context.Context, pool *pgxpool.Pool) error {
	lock, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer lock.Close(ctx) // which frees the lock
	if _, err := lock.Exec(ctx, "SELECT pg_advisory_lock(hashtext('river migration'))"); err != nil {
		return err
	}
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), nil)
	if err != nil {
		return err
	}
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}
