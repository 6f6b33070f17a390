package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/retrykit/retrykit/internal/testutil/dbserver"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retryriver"
)

type chargeJob struct {
	Order string `json:"order"`
	Cents int    `json:"cents"`
}

func (chargeJob) Kind() string { return "charge" }

// reportJobs times a queue that is full of jobs which do nothing, so that nothing hides a worker's cost.
func reportJobs(ctx context.Context) {
	const jobs, rounds = 1000, 100
	var o owner
	defer o.cleanUp()
	pool := must(pgxpool.New(ctx, dbserver.PostgresDSN(dbserver.Postgres(&o).Addr)))
	defer pool.Close()
	quiet := slog.New(slog.DiscardHandler)
	must(must(rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: quiet})).Migrate(ctx, rivermigrate.DirectionUp, nil))

	var left sync.WaitGroup
	workers := [...]river.Worker[chargeJob]{
		retryriver.Worker(retry.Policy{}, func(context.Context, string, *river.Job[chargeJob]) error { left.Done(); return nil }),
		river.WorkFunc(func(context.Context, *river.Job[chargeJob]) error { left.Done(); return nil }),
	}
	var times [len(workers)][]float64
	for round := range len(workers) * rounds {
		i := (round + round/2) % 2 // each goes first in turn
		config := &river.Config{
			Workers: river.NewWorkers(), Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 100}},
			FetchCooldown: time.Millisecond, FetchPollInterval: time.Millisecond, Logger: quiet,
		}
		river.AddWorker(config.Workers, workers[i])
		client := must(river.NewClient(riverpgxv5.New(pool), config))
		must(pool.Exec(ctx, "TRUNCATE river_job"))
		params := make([]river.InsertManyParams, jobs)
		for n := range params {
			params[n].Args = chargeJob{fmt.Sprint("order-", n), n}
		}
		must(client.InsertManyFast(ctx, params))
		left.Add(jobs)

		start := time.Now()
		check(client.Start(ctx))
		left.Wait()
		check(client.Stop(ctx)) // which stores the last results
		times[i] = append(times[i], float64(time.Since(start))/jobs)
	}
	ours, bare := midmean(times[0]), midmean(times[1])
	fmt.Printf("  %-28s %10.1f ns\n  %-28s %10.1f ns\n", "retrykit", ours, "bare worker", bare)
	printRatio(ours/bare, "bare worker", 1.05)
}
