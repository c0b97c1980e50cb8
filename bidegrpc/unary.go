package bidegrpc

import (
	"context"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bide-go/bide/internal/loop"
)

// Unary is a [grpc.UnaryClientInterceptor]. Interceptors that are chained after it run
// once for each attempt.
//
// With [bide.Hedge], a call is hedged if it is safe to resend and its messages are
// Protocol Buffers. An error waits for the other attempt, unless it is a plain answer, such
// as NOT_FOUND, from a method that is marked NO_SIDE_EFFECTS.
func (i *Interceptor) Unary(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	u := unary{req: req, reply: reply, invoke: invoke}
	u.prepare(ctx, i, cc, method, options)

	u.loop.Run(ctx, &loop.Front{
		Attempt: func(ctx context.Context, try loop.Attempt) {
			u.last = u.send(ctx, try, u.req, reply)
			u.loop.Verdict = u.judge(ctx, u.last)
		},
		Discard: discardNothing,
		Fork:    u.fork,
		Keep:    u.keep,
	})
	err := u.error(u.last)
	u.deliver(u.last, err)
	return err
}

type unary struct {
	call
	req, reply any
	invoke     grpc.UnaryInvoker
	last       *attempt
}

func (u *unary) send(ctx context.Context, try loop.Attempt, req, reply any) *attempt {
	sendCtx := numbered(ctx, try)
	if try.Timeout > 0 {
		var cancel context.CancelFunc
		sendCtx, cancel = context.WithTimeout(sendCtx, try.Timeout)
		defer cancel()
	}
	if err := u.ready(sendCtx, try); err != nil {
		return &attempt{err: err, unsent: true}
	}
	// Having no peer is proof only if the options reached grpc-go.
	var reached atomic.Bool
	a := new(attempt)
	a.err = u.invoke(sendCtx, u.method, req, reply, u.cc, a.options(u.inputs, func(error) { reached.Store(true) })...)
	if a.err != nil {
		a.unsent = reached.Load() && !a.connected()
		a.timedOut = expired(sendCtx) && !expired(ctx)
	}
	return a
}

// A runner is one attempt of a hedged call. It has messages of its own, since it runs
// beside another and, if it loses, may outlive the call.
type runner struct {
	unary      *unary
	req, reply proto.Message
	attempt    *attempt
}

func (u *unary) fork(bool) loop.Runner {
	req, canCopy := u.req.(proto.Message)
	reply, canMake := u.reply.(proto.Message)
	if !canCopy || !canMake || !u.safe {
		return nil
	}
	return &runner{unary: u, req: proto.Clone(req), reply: reply.ProtoReflect().New().Interface()}
}

func (r *runner) Run(ctx context.Context, try loop.Attempt, v *loop.Verdict) {
	r.attempt = r.unary.send(ctx, try, r.req, r.reply)
	*v = r.unary.judge(ctx, r.attempt)
	switch status.Code(r.attempt.err) {
	case codes.OK:
	case codes.Internal, codes.Unknown, codes.DataLoss:
		v.Contested = true
	default:
		v.Contested = !r.unary.onlyReads
	}
}

func (*runner) Drop() {}

func (u *unary) keep(winner loop.Runner, cancel context.CancelFunc) {
	defer cancel()
	r := winner.(*runner)
	u.last = r.attempt
	if u.last.err == nil {
		reply := u.reply.(proto.Message)
		proto.Reset(reply)
		proto.Merge(reply, r.reply)
	}
}
