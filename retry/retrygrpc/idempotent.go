package retrygrpc

import (
	"context"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/retrykit/retrykit/internal/adapter"
)

// Idempotent says that a call does no harm if it runs twice, so that it is retried
// even if it may have run. For a whole connection, give it to
// [grpc.WithDefaultCallOptions].
//
// A call is idempotent without it if it has [WithHedge], if its metadata has an
// idempotency-key that is not blank, if its method's registered descriptor has an
// idempotency_level or a google.api.http GET, or if it is to grpc.health.
//
// Any other call is retried if it provably did not run: it never left the client,
// or the server refused its stream or had sent GOAWAY. It is also retried after a
// refusal that If names, such as Aborted, and when the server invites a retry with a
// pushback. gRPC's built-in retries do not repeat it.
//
// Otherwise Unavailable, DeadlineExceeded, Canceled, Internal, Unknown and any reset
// of its stream match [retry.ErrOutcomeUnknown], and keep their status. So does the
// ResourceExhausted that gRPC itself gives for a reply that is too large. If the status
// is the handler's own, [retry.Policy.Next] still delivers its job again, as after an HTTP 500.
//
// A loop around the client does not repeat an attempt in which such a call succeeded or
// may have run, whatever error its function returns: see package retry.
//
// If a call with an idempotency-key may have run and then fails, its error matches
// ErrOutcomeUnknown too, unless its code is InvalidArgument, NotFound, FailedPrecondition
// or OutOfRange. That stops no retry, since the key makes one safe.
func Idempotent() grpc.CallOption { return idempotentOption{} }

// NotIdempotent is for a call that must not run twice. It overrules [Idempotent] and
// all that stands for it. The call is never hedged, and is retried only if it
// provably did not run, whatever If and the server say.
func NotIdempotent() grpc.CallOption { return notIdempotentOption{} }

type (
	idempotentOption    struct{ grpc.EmptyCallOption }
	notIdempotentOption struct{ grpc.EmptyCallOption }
)

// A safety is what is known of running a call twice. The greater one wins.
type safety uint8

const (
	undeclared      safety = iota
	idempotent             // it may be a read or a write
	idempotentWrite        // its descriptor says IDEMPOTENT, which is for a method with side effects
	readOnly
	notIdempotent
)

func (s safety) repeatable() bool { return s != undeclared && s != notIdempotent }

func keyOf(ctx context.Context) (key string, found bool) {
	outgoing, _ := metadata.FromOutgoingContext(ctx)
	keys := outgoing.Get("idempotency-key")
	return strings.Join(keys, ","), len(keys) > 0 && !slices.ContainsFunc(keys, adapter.IsBlankKey)
}

// described holds the safety of each registered method that has been called. A name
// that is not registered stays out, since a proxy can be sent any number of them.
var described sync.Map

// safetyOf returns what the descriptor of a method, as /package.Service/Method, says.
func safetyOf(method string) safety {
	if strings.HasPrefix(method, "/grpc.health.") {
		return readOnly
	}
	if known, ok := described.Load(method); ok {
		return known.(safety)
	}
	name := strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", ".")
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	descriptor, ok := found.(protoreflect.MethodDescriptor)
	if !ok {
		return undeclared
	}
	options, _ := descriptor.Options().(*descriptorpb.MethodOptions)
	s := undeclared
	switch level := options.GetIdempotencyLevel(); {
	case level == descriptorpb.MethodOptions_NO_SIDE_EFFECTS, isHTTPGet(options):
		s = readOnly
	case level == descriptorpb.MethodOptions_IDEMPOTENT:
		s = idempotentWrite
	}
	described.Store(method, s)
	return s
}

// isHTTPGet reads the wire format, so that it needs no import of the annotation.
func isHTTPGet(options *descriptorpb.MethodOptions) bool {
	const (
		httpRule protowire.Number = 72295728 // google.api.http
		get      protowire.Number = 2
	)
	wire, _ := proto.Marshal(options) // which has been unmarshalled before
	return len(bytesField(bytesField(wire, httpRule), get)) > 0
}

// bytesField returns the occurrences of a message's field, joined, which for a
// message is how they merge.
func bytesField(message []byte, want protowire.Number) (joined []byte) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if number == want && kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			joined = append(joined, value...)
		}
		message = message[size:]
	}
	return joined
}
