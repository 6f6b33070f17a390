package retrygrpc_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrygrpc"
)

// The service shop.Shop has a method for each thing that a descriptor can say.
func init() {
	httpRule := func(verb protowire.Number) *descriptorpb.MethodOptions {
		rule := protowire.AppendString(protowire.AppendTag(nil, verb, protowire.BytesType), "/orders")
		options := new(descriptorpb.MethodOptions)
		options.ProtoReflect().SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, 72295728, protowire.BytesType), rule))
		return options
	}
	service := &descriptorpb.ServiceDescriptorProto{Name: proto.String("Shop")}
	for name, options := range map[string]*descriptorpb.MethodOptions{
		"Pay":  nil,
		"Read": {IdempotencyLevel: descriptorpb.MethodOptions_NO_SIDE_EFFECTS.Enum()},
		"Set":  {IdempotencyLevel: descriptorpb.MethodOptions_IDEMPOTENT.Enum()},
		"Get":  httpRule(2),
		"Post": httpRule(4),
	} {
		empty := proto.String(".google.protobuf.Empty")
		service.Method = append(service.Method, &descriptorpb.MethodDescriptorProto{Name: &name, InputType: empty, OutputType: empty, Options: options})
	}
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{
		Name: proto.String("shop.proto"), Package: proto.String("shop"),
		Dependency: []string{"google/protobuf/empty.proto"}, Service: []*descriptorpb.ServiceDescriptorProto{service},
	}, protoregistry.GlobalFiles)
	if err := errors.Join(err, protoregistry.GlobalFiles.RegisterFile(file)); err != nil {
		panic(err)
	}
}

// startShop answers any method with each handler in turn. The last repeats.
func startShop(listener net.Listener, handlers ...handler) (server *grpc.Server, runs *atomic.Int64) {
	runs = new(atomic.Int64)
	server = grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		if err := stream.RecvMsg(new(emptypb.Empty)); err != nil {
			return err
		}
		if err := handlers[min(int(runs.Add(1)), len(handlers))-1](stream.Context()); err != nil {
			return err
		}
		return stream.SendMsg(new(emptypb.Empty))
	}))
	go func() { _ = server.Serve(listener) }()
	return server, runs
}

func serveShop(t *testing.T, handlers ...handler) (addr string, runs *atomic.Int64) {
	listener := testutil.Listen(t)
	server, runs := startShop(listener, handlers...)
	t.Cleanup(server.Stop)
	return listener.Addr().String(), runs
}

type shopCaller func(ctx context.Context, method string, opts ...grpc.CallOption) error

func dialShop(t *testing.T, addr string, p retry.Policy, opts ...grpc.DialOption) shopCaller {
	conn, err := grpc.NewClient("passthrough:///"+addr, append(opts,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(retrygrpc.UnaryClientInterceptor(p)))...)
	testutil.OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return func(ctx context.Context, method string, opts ...grpc.CallOption) error {
		return conn.Invoke(ctx, "/shop.Shop/"+method, new(emptypb.Empty), new(emptypb.Empty), opts...)
	}
}

func TestWhichCallsAreIdempotent(t *testing.T) {
	for name, tc := range map[string]struct {
		method, key string
		opts        []grpc.CallOption
		idempotent  bool
	}{
		"nothing said":    {method: "Pay"},
		"no descriptor":   {method: "Other"},
		"an HTTP POST":    {method: "Post"},
		"a blank key":     {method: "Pay", key: `""`},
		"overruled":       {method: "Read", key: "1", opts: []grpc.CallOption{retrygrpc.NotIdempotent(), retrygrpc.Idempotent()}},
		"Idempotent":      {method: "Pay", opts: []grpc.CallOption{retrygrpc.Idempotent()}, idempotent: true},
		"WithHedge":       {method: "Pay", opts: []grpc.CallOption{retrygrpc.WithHedge(nil)}, idempotent: true},
		"a key":           {method: "Pay", key: "1", idempotent: true},
		"NO_SIDE_EFFECTS": {method: "Read", idempotent: true},
		"IDEMPOTENT":      {method: "Set", idempotent: true},
		"an HTTP GET":     {method: "Get", idempotent: true},
	} {
		t.Run(name, func(t *testing.T) {
			conns := make(chan net.Conn, 2)
			addr, runs := serveShop(t, func(ctx context.Context) error {
				_ = (<-conns).Close()
				return hang(ctx)
			}, ok)
			call := dialShop(t, addr, retry.Policy{Attempts: 10}, grpc.WithDefaultCallOptions(tc.opts...),
				grpc.WithContextDialer(func(_ context.Context, addr string) (net.Conn, error) {
					conn, err := net.Dial("tcp", addr)
					conns <- conn
					return conn, err
				}))
			ctx := t.Context()
			if tc.key != "" {
				ctx = metadata.AppendToOutgoingContext(ctx, "Idempotency-Key", tc.key)
			}

			err := call(ctx, tc.method)

			if tc.idempotent {
				testutil.OK(t, err)
				return
			}
			testutil.Equal(t, "runs", runs.Load(), 1)
			testutil.Matches(t, err, retry.ErrOutcomeUnknown)
			testutil.Equal(t, "code", status.Code(err), codes.Unavailable)
			if name != "overruled" {
				testutil.Says(t, err, "retrygrpc.Idempotent")
			}
		})
	}
}

func TestAWriteIsRetriedWhenTheServerRefusesItOrInvitesARetry(t *testing.T) {
	p := noWait
	p.If = retrygrpc.Codes(codes.Aborted, codes.Unavailable)
	for name, first := range map[string]handler{
		"Aborted":    fail(status.Error(codes.Aborted, "conflict")),
		"a pushback": fail(errDown, pushback, "1"),
	} {
		for want, opt := range map[int64]grpc.CallOption{2: grpc.EmptyCallOption{}, 1: retrygrpc.NotIdempotent()} {
			addr, runs := serveShop(t, first, ok)
			_ = dialShop(t, addr, p)(t.Context(), "Pay", opt)
			testutil.Equal(t, "runs after "+name, runs.Load(), want)
		}
	}
}

func TestARefusalThatAnEarlierAttemptMayHaveCaused(t *testing.T) {
	for _, tc := range []struct {
		method  string
		first   handler
		code    codes.Code
		unknown bool
	}{
		{"Set", unavailable, codes.NotFound, true},
		{"Set", unavailable, codes.AlreadyExists, true},
		{"Set", unavailable, codes.PermissionDenied, false},
		{"Read", unavailable, codes.NotFound, false},
		{"Set", fail(status.Error(codes.NotFound, "no")), codes.NotFound, false},
	} {
		addr, _ := serveShop(t, tc.first, fail(status.Error(tc.code, "no")))
		err := dialShop(t, addr, noWait)(t.Context(), tc.method)
		if status.Code(err) != tc.code || errors.Is(err, retry.ErrOutcomeUnknown) != tc.unknown {
			t.Errorf("%s, refused with %v: %v", tc.method, tc.code, err)
		}
	}
}

func TestWhatDoesNotShowThatAWriteMayBeSentAgain(t *testing.T) {
	const refused = "stream terminated by RST_STREAM with error code: REFUSED_STREAM"
	withInfo := withRetryInfo(t, codes.Unavailable, 1)
	withHeader := func(err error) handler {
		return func(ctx context.Context) error {
			_ = grpc.SendHeader(ctx, metadata.Pairs("step", "1"))
			return err
		}
	}
	for name, first := range map[string]handler{
		"a refusal from below, passed on": fail(status.Error(codes.Unavailable, refused)),
		"the same, after headers":         withHeader(status.Error(codes.Unavailable, refused)),
		"RetryInfo after headers":         withHeader(withInfo),
		"RetryInfo beside the signal":     fail(withInfo, signal, "true"),
		"a pushback that forbids":         fail(errDown, pushback, "-1"),
	} {
		addr, runs := serveShop(t, first, ok)
		testutil.Judges(t, name+": unknown", retry.Is(retry.ErrOutcomeUnknown), dialShop(t, addr, noWait)(t.Context(), "Pay"), true)
		testutil.Equal(t, name+": runs", runs.Load(), 1)
	}
}

func TestARefusedAttemptLeavesNoDoubt(t *testing.T) {
	addr, _ := serveShop(t, fail(status.Error(codes.Aborted, "conflict")), fail(status.Error(codes.NotFound, "no")))
	err := dialShop(t, addr, retry.Policy{If: retrygrpc.Codes(codes.Aborted)})(t.Context(), "Set")
	testutil.Misses(t, err, retry.ErrOutcomeUnknown)
}

func TestAnAttemptThatNeverLeftLeavesNoDoubt(t *testing.T) {
	addr, _ := serveShop(t, fail(status.Error(codes.NotFound, "no")))
	unsent := testutil.Fails(errDown)
	failFirst := func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if err := unsent.Run(ctx); err != nil {
			return err
		}
		return invoke(ctx, method, req, reply, cc, opts...)
	}
	err := dialShop(t, addr, noWait, grpc.WithChainUnaryInterceptor(failFirst))(t.Context(), "Set")
	testutil.Equal(t, "code", status.Code(err), codes.NotFound)
	testutil.Misses(t, err, retry.ErrOutcomeUnknown)
}
