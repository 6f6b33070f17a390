package sqltest

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/dbserver"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// startGroup starts two MySQL servers that both take writes.
func startGroup(t *testing.T) (members []*sql.DB) {
	seed := testutil.UnusedAddr(t)
	for id := range 2 {
		local := seed
		if id > 0 {
			local = testutil.UnusedAddr(t)
		}
		server := dbserver.MySQL(t, fmt.Sprint("--server-id=", id+1), "--gtid-mode=ON", "--enforce-gtid-consistency=ON",
			"--report-host=127.0.0.1", "--plugin-load-add=group_replication.so", "--group-replication-start-on-boot=OFF",
			"--group-replication-group-name=aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa", "--group-replication-communication-stack=XCOM",
			"--group-replication-local-address="+local, "--group-replication-group-seeds="+seed, "--group-replication-ip-allowlist=127.0.0.1",
			"--group-replication-single-primary-mode=OFF", fmt.Sprint("--group-replication-bootstrap-group=", id == 0))
		db := openDB(t, "mysql", dbserver.MariaDBDSN(server.Addr))
		(&env{other: db}).exec(t, "RESET BINARY LOGS AND GTIDS", "START GROUP_REPLICATION USER='root'")
		members = append(members, db)
	}
	return members
}

func TestGroupReplicationsConflictsAtCommitAreRetried(t *testing.T) {
	testutil.Long(t)
	t.Parallel()
	const writers, each = 8, 50
	members := startGroup(t)
	(&env{other: members[0]}).exec(t, "CREATE TABLE accounts (id INT PRIMARY KEY, balance INT NOT NULL)", "INSERT INTO accounts VALUES (0, 0)")
	agree := func(want int) {
		for _, db := range members {
			testutil.Eventually(t, fmt.Sprint("the balance is ", want), func() bool {
				var n, online int
				_ = db.QueryRow("SELECT COUNT(*) FROM performance_schema.replication_group_members WHERE member_state = 'ONLINE'").Scan(&online)
				return online == len(members) && db.QueryRow(balance).Scan(&n) == nil && n == want
			})
		}
	}
	agree(0)

	p := retry.Policy{Attempts: 1000}
	rec := testutil.Record(&p)
	var wg sync.WaitGroup
	for writer := range writers {
		wg.Go(func() {
			for range each {
				testutil.Equal(t, "error", retrysql.Run(t.Context(), p, retrysql.Tx(members[writer%2].BeginTx, nil),
					func(ctx context.Context, tx *sql.Tx) error { return sqlSession(tx).run(ctx, deposit) }), nil)
			}
		})
	}
	wg.Wait()

	agree(writers * each)
	codes := map[string]int{}
	for _, e := range rec.Retries {
		codes[codeOf(e.Err)]++
	}
	if t.Logf("retries by code: %v", codes); codes["3101"]+codes["1180"] == 0 {
		t.Error("no conflict came at COMMIT")
	}
}
