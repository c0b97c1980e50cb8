package bidegrpc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/callstart"
	"github.com/bide-go/bide/internal/front"
	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/opaque"
	"github.com/bide-go/bide/internal/replica"
	"github.com/bide-go/bide/internal/wire"
)

// A call is what a unary call and a stream have in common.
type call struct {
	settings
	interceptor *Interceptor
	cc          *grpc.ClientConn
	method      string
	safe        bool // the call may be sent again although it may have run
	onlyReads   bool
	// bearer is a request with the call's token, if that may expire, and began is when the call did.
	bearer *http.Request
	began  time.Time
	loop   loop.Call
}

func (c *call) prepare(ctx context.Context, i *Interceptor, cc *grpc.ClientConn, method string, options []grpc.CallOption) {
	c.interceptor, c.cc, c.method, c.policy = i, cc, method, i.Policy
	c.identity, _ = callstart.GateKey(ctx)
	c.read(options)
	level := idempotencyOf(method)
	c.onlyReads = level == descriptorpb.MethodOptions_NO_SIDE_EFFECTS
	c.safe = c.resend || level != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN || i.Idempotent != nil && i.Idempotent(method)
	c.loop.Rules, c.loop.Target, c.loop.Unsafe = front.Rules(c.policy), cc.Target(), !c.safe

	md, _ := metadata.FromOutgoingContext(ctx)
	if tokens := md["authorization"]; tokens != nil {
		c.bearer, c.began = &http.Request{URL: new(url.URL), Header: http.Header{"Authorization": tokens}}, time.Now()
		c.loop.SendBy = wire.SendBy(c.bearer, c.began)
	}
	if g := i.gate(); g != nil {
		c.loop.Gate, c.loop.Request.Key = opaque.Open(g), c.gateKey(ctx, md)
		// In a path, the gate would take a service's name with a "v1" in it for an ID.
		c.loop.Request.Method, c.loop.Request.Path = split(method)
	}
}

// ready comes before each attempt, and returns an error if that must not be sent.
func (c *call) ready(ctx context.Context, try loop.Attempt) error {
	if try.Number > 1 {
		c.interceptor.reconnect(ctx, c.cc)
	}
	const noWait = time.Millisecond // a call that has not waited is not worth the parsing
	if c.bearer == nil || time.Since(c.began) < noWait {
		return nil
	}
	if err := wire.CheckExpiry(c.bearer, c.began, "use grpc.PerRPCCredentials"); err != nil {
		return status.Error(codes.Unauthenticated, err.Error())
	}
	return nil
}

func split(method string) (service, name string) {
	service, name, _ = strings.Cut(strings.TrimPrefix(method, "/"), "/")
	return service, name
}

func (c *call) gateKey(ctx context.Context, md metadata.MD) (key admit.Key) {
	if name := c.interceptor.GateKey; name != nil {
		key.Name = name(ctx, c.method)
	}
	identity := c.identity
	if key.Name == "" {
		key.Name = c.loop.Target
		credentials := slices.Concat(md["authorization"], md["x-api-key"], md["x-goog-api-key"], md["api-key"])
		identity = cmp.Or(identity, strings.Join(credentials, "\n"))
	}
	if identity != "" {
		sum := sha256.Sum256([]byte(identity))
		key.Secret = replica.Digest(sum[:])
	}
	return key
}

// idempotencyOf looks for an idempotency_level in the generated code that is linked in.
func idempotencyOf(method string) descriptorpb.MethodOptions_IdempotencyLevel {
	service, name := split(method)
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service + "." + name))
	descriptor, ok := found.(protoreflect.MethodDescriptor)
	if !ok {
		return descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
	}
	options, _ := descriptor.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel()
}

// An attempt is one send, and what came of it.
type attempt struct {
	err      error
	timedOut bool // by the policy, and not by the caller's deadline
	unsent   bool // there is proof that the request did not leave

	// grpc-go fills these in as the attempt ends, if it ever had a stream.
	header, trailer metadata.MD
	peer            peer.Peer
}

// options returns the caller's options, and those that fill in a.
func (a *attempt) options(inputs []grpc.CallOption, onFinish func(error)) []grpc.CallOption {
	return append(slices.Clip(inputs), grpc.Header(&a.header), grpc.Trailer(&a.trailer), grpc.Peer(&a.peer), grpc.OnFinish(onFinish))
}

func (a *attempt) connected() bool { return a.peer.Addr != nil }

// answered reports whether the server sent headers or trailers. Neither is ever empty,
// since the first of them holds the content type.
func (a *attempt) answered() bool { return len(a.header) > 0 || len(a.trailer) > 0 }

// discardNothing is all that the loop needs: an attempt that failed has already ended.
func discardNothing(time.Duration) error { return nil }

// numbered tells the server of the attempts that went before, as gRPC's own retries do.
func numbered(ctx context.Context, a loop.Attempt) context.Context {
	if a.Number == 1 {
		return ctx
	}
	md, ok := metadata.FromOutgoingContext(ctx)
	if !ok {
		md = metadata.MD{}
	}
	md.Set("grpc-previous-rpc-attempts", strconv.Itoa(a.Number-1))
	return metadata.NewOutgoingContext(ctx, md)
}
