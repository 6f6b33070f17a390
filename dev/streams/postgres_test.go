package streams

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/dbserver"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

func TestAKeysetScanSurvivesItsBackendsBeingKilled(t *testing.T) {
	t.Parallel()
	total := testutil.Size(40_000, 100_000)
	pool, err := pgxpool.New(t.Context(), dbserver.PostgresDSN(dbserver.Postgres(t).Addr))
	testutil.OK(t, err)
	defer pool.Close()
	_, err = pool.Exec(t.Context(), fmt.Sprintf("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t SELECT generate_series(1, %d)", total))
	testutil.OK(t, err)
	p := retry.Policy{Attempts: 3, If: retrysql.Transient, Backoff: retry.Constant(time.Millisecond)}
	rec := testutil.Record(&p)

	var backend uint32
	scan := retry.Stream(t.Context(), p, 0, func(ctx context.Context, after int, feed *retry.Feed[int, int]) error {
		// The padding keeps the sockets' buffers from holding all the rows.
		rows, err := pool.Query(ctx, "SELECT id, pg_backend_pid(), repeat('x', 2000) FROM t WHERE id > $1 ORDER BY id", after)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var id int
			if err := rows.Scan(&id, &backend, nil); err != nil || !feed.Send(id, id) {
				return err
			}
		}
		return rows.Err()
	})

	last := 0
	for id, err := range scan {
		testutil.OK(t, err)
		if last++; id != last {
			t.Fatalf("row %d came in place of %d", id, last)
		}
		if id%2500 == 0 {
			_, err := pool.Exec(t.Context(), "SELECT pg_terminate_backend($1)", backend)
			testutil.OK(t, err)
		}
	}
	if t.Logf("%d retries", len(rec.Retries)); last != total || len(rec.Retries) < total/20_000 {
		t.Errorf("%d rows after %d retries", last, len(rec.Retries))
	}
}
