package services

import (
	"context"
	"iter"
	"strconv"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/rehearsal"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
	"github.com/retrykit/retrykit/retry/retrytest"
)

// These give the health service the names that docs/streams.md uses.
type (
	Update        = reply
	UpdatesClient struct{ grpc_health_v1.HealthClient }
)

func (c UpdatesClient) Since(ctx context.Context, after int) (grpc.ServerStreamingClient[Update], error) {
	return c.Watch(ctx, &request{Service: strconv.Itoa(after)})
}

func sequenceOf(m *Update) int { return int(m.GetStatus()) }

func updates(ctx context.Context, client UpdatesClient, after int) iter.Seq2[*Update, error] {
	advance := func(at int, m *Update) (next int, deliver bool) {
		return max(at, sequenceOf(m)), sequenceOf(m) > at // a heartbeat or a repeat is dropped
	}
	return retrygrpc.Stream(ctx, retry.Policy{Attempts: retry.Unlimited}, after, client.Since, advance)
}

func TestAWatchOutlivesNginxsReadTimeoutButNotAHandlersOwnInternal(t *testing.T) {
	t.Parallel()
	const each, total = 1000, 3000
	addr := service{watch: func(text string, stream grpc.ServerStreamingServer[reply]) error {
		after, _ := strconv.Atoi(text)
		if after >= total {
			return status.Error(codes.Internal, "the handler's own")
		}
		_ = stream.Send(replyOf(0))            // a heartbeat
		for n := after; n <= after+each; n++ { // beginning with a repeat
			_ = stream.Send(replyOf(min(n, total)))
		}
		<-stream.Context().Done()
		return nil
	}}.serve(t)
	nginx := nginxFor(t, "http2", "grpc_pass "+addr+"; grpc_read_timeout 200ms;")
	proxy := testutil.NewProxy(t, nginx, testutil.RandomPlan(0, 1, 2000, 2000, testutil.Cut))

	last := 0
	var ending error
	for m, err := range updates(t.Context(), UpdatesClient{dial(t, proxy.Addr)}, 0) {
		ending = err
		if err == nil {
			last++
			testutil.Equal(t, "update", sequenceOf(m), last)
		}
	}
	testutil.Equal(t, "updates, and cuts", []int{last, int(proxy.Faults.Load())}, []int{total, 1})
	testutil.Equal(t, "ending", status.Convert(ending).Message(), "the handler's own")
}

type threeUpdates struct {
	grpc_health_v1.UnimplementedHealthServer
}

func (threeUpdates) Watch(r *request, stream grpc.ServerStreamingServer[reply]) (err error) {
	after, _ := strconv.Atoi(r.GetService())
	for n := after + 1; n <= 3 && err == nil; n++ {
		err = stream.Send(replyOf(n))
	}
	return err
}

func TestTheWatchRehearsesClean(t *testing.T) {
	rehearsal.Clean(t, func(ctx context.Context, s *retrytest.Stage) (got []int, _ error) {
		s.Allow("duplicate", "") // it only reads
		s.Allow("endless", "")   // a watch goes on until its context ends
		server := grpc.NewServer()
		grpc_health_v1.RegisterHealthServer(server, threeUpdates{})
		conn, err := grpc.NewClient("passthrough:///updates",
			grpc.WithContextDialer(s.GRPC(server)), grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		for m, err := range updates(ctx, UpdatesClient{grpc_health_v1.NewHealthClient(conn)}, 0) {
			if err != nil {
				return nil, err
			}
			got = append(got, sequenceOf(m))
		}
		return got, nil
	})
}
