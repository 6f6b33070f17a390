//go:build long

package streams

import (
	"context"
	"iter"
	"os"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/daemon"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

type changes = etcdserverpb.WatchResponse

// watchKey is enough for this test, on one member with no compaction. Real programs
// should use the etcd client, which resumes its own watches.
func watchKey(ctx context.Context, client etcdserverpb.WatchClient, key string, revision int64) iter.Seq2[*changes, error] {
	open := func(ctx context.Context, after int64) (grpc.ServerStreamingClient[changes], error) {
		stream, err := client.Watch(ctx)
		if err != nil {
			return nil, err
		}
		create := &etcdserverpb.WatchCreateRequest{Key: []byte(key), StartRevision: after + 1, ProgressNotify: true}
		// If Send fails, Recv reports why.
		_ = stream.Send(&etcdserverpb.WatchRequest{RequestUnion: &etcdserverpb.WatchRequest_CreateRequest{CreateRequest: create}})
		return stream, nil
	}
	advance := func(at int64, m *changes) (next int64, deliver bool) {
		switch {
		case len(m.Events) > 0:
			return m.Events[len(m.Events)-1].Kv.ModRevision, true
		case m.Created || m.Canceled:
			return at, m.Canceled // the consumer must hear of a compaction
		}
		return m.Header.Revision, false // a bookmark
	}
	return retrygrpc.Stream(ctx, retry.Policy{Attempts: retry.Unlimited}, revision, open, advance)
}

func dial(t *testing.T, addr string) *grpc.ClientConn {
	soon := backoff.Config{BaseDelay: 10 * time.Millisecond, MaxDelay: 10 * time.Millisecond}
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: soon, MinConnectTimeout: time.Minute}))
	testutil.OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestAnEtcdWatchSeesEachRevisionOnce(t *testing.T) {
	t.Parallel()
	const writers = 50
	revisions := int64(testutil.Size(2000, 10_000))
	program, s := daemon.Program(t, "etcd-server", "etcd", "/usr/bin"), daemon.New(t)
	peer := "http://" + testutil.UnusedAddr(t)
	s.Serve(t, "ready to serve client requests", os.Kill, program, "--data-dir=data", "--listen-client-urls=http://"+s.Addr, "--advertise-client-urls=http://"+s.Addr,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	var writing sync.WaitGroup
	defer writing.Wait()
	defer cancel()
	kv := etcdserverpb.NewKVClient(dial(t, s.Addr))
	writeHalf := func() {
		for range writers {
			writing.Go(func() {
				for range revisions / 2 / writers {
					put := func(ctx context.Context) (*etcdserverpb.PutResponse, error) {
						return kv.Put(ctx, &etcdserverpb.PutRequest{Key: []byte("k")}, grpc.WaitForReady(true))
					}
					if _, err := retry.DoValue(ctx, retry.Policy{}, put); err != nil && ctx.Err() == nil {
						t.Error(err)
					}
				}
			})
		}
	}
	proxy := testutil.NewProxy(t, s.Addr, testutil.RandomPlan(1, 6, 1<<10, 20<<10, testutil.Cut, testutil.Abort))

	writeHalf()
	last := int64(1) // of a new store
	restarted := false
	for m, err := range watchKey(ctx, etcdserverpb.NewWatchClient(dial(t, proxy.Addr)), "k", last) {
		testutil.OK(t, err)
		for _, event := range m.Events {
			if last++; event.Kv.ModRevision != last {
				t.Fatalf("revision %d came in place of %d", event.Kv.ModRevision, last)
			}
		}
		if last > revisions {
			break
		}
		if last > revisions/2 && !restarted {
			writing.Wait()
			s.Stop(t)
			s.Start(t)
			restarted = true
			writeHalf()
		}
	}
	if cuts := proxy.Faults.Load(); last <= revisions || !restarted || cuts == 0 {
		t.Errorf("the watch ended at revision %d, after %d cuts; restarted: %t", last, cuts, restarted)
	}
}
