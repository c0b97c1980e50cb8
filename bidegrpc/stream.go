package bidegrpc

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bide-go/bide/internal/loop"
)

// Stream is a [grpc.StreamClientInterceptor]. It retries a server stream until the
// caller has been given a message or the headers, and never hedges one. The policy's
// timeouts end at the headers. A stream counts against the gate's MaxInFlight until it
// has been read to its end or its context ends.
//
// Client streams and bidirectional streams pass through untouched.
func (i *Interceptor) Stream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if desc.ClientStreams || !desc.ServerStreams {
		return open(ctx, desc, cc, method, options...)
	}
	s := &stream{
		ctx: ctx,
		open: func(ctx context.Context, options []grpc.CallOption) (grpc.ClientStream, error) {
			return open(ctx, desc, cc, method, options...)
		},
		requests: make(chan any, 1), reads: make(chan any), sent: make(chan error, 1), settled: make(chan struct{}),
	}
	s.prepare(ctx, i, cc, method, options)
	s.loop.Lasting = true
	go s.run()
	return s, nil
}

// A stream runs the loop on a goroutine of its own, so that a refusal reaches the gate,
// and the retry goes out, without waiting for the caller to read. The stream is settled
// when the loop has ended. From then on it only passes calls to its last attempt.
type stream struct {
	call
	ctx  context.Context
	open func(context.Context, []grpc.CallOption) (grpc.ClientStream, error)

	requests chan any // takes the one request; nil for none
	closed   bool     // the caller has sent it

	// reads takes where the caller wants the first message; nil if it wants the headers.
	reads chan any
	into  any // what was taken from reads, if asked is set
	asked bool

	sent chan error // gives nil once a request has gone out, or else why none did

	settled chan struct{} // closed when the fields below are final
	last    *streamAttempt
	err     error  // why the loop gave up; nil if it did not
	end     func() // frees what a stream that has begun holds
}

type streamAttempt struct {
	attempt
	stream grpc.ClientStream // nil if it did not open
	ctx    context.Context
	cancel context.CancelFunc
	// over ends when grpc-go has finished with the stream. Its cause is the stream's
	// error, or io.EOF.
	over   context.Context
	finish context.CancelCauseFunc
	empty  bool // it ended well, without a message
}

func (s *stream) run() {
	defer func() {
		close(s.settled)
		s.tellSender(s.err)
	}()
	var req any
	select {
	case req = <-s.requests:
	case <-s.ctx.Done(): // the loop will say so
	}

	var last *attempt
	s.loop.Run(s.ctx, &loop.Front{
		Attempt: func(ctx context.Context, try loop.Attempt) {
			s.last = s.send(ctx, try, req)
			last = &s.last.attempt
			s.loop.Verdict = s.judge(ctx, last)
		},
		Discard: discardNothing,
	})

	release := func() {}
	if permit := s.loop.Permit; permit != nil {
		release = sync.OnceFunc(permit.Release)
	}
	s.err = s.error(last)
	if s.err != nil {
		release()
		s.deliver(last, s.err)
		return
	}
	s.end = sync.OnceFunc(func() {
		release()
		s.last.cancel()
		s.deliver(last, unlessEOF(context.Cause(s.last.over)))
	})
	context.AfterFunc(s.last.ctx, release)
	context.AfterFunc(s.last.over, s.end)
}

// send makes an attempt, which lasts until its first message.
func (s *stream) send(ctx context.Context, try loop.Attempt, req any) *streamAttempt {
	a := new(streamAttempt)
	a.ctx, a.cancel = context.WithCancel(numbered(ctx, try))
	a.over, a.finish = context.WithCancelCause(context.Background())

	// A deadline would end the whole stream.
	inTime := func() bool { return true }
	if try.Timeout > 0 {
		inTime = time.AfterFunc(try.Timeout, a.cancel).Stop
	}
	a.err = s.start(a, try, req)
	late := !inTime()
	switch {
	case late && (a.err == nil || status.Code(a.err) == codes.Canceled):
		a.err, a.timedOut = status.Errorf(codes.DeadlineExceeded, "no headers after %v", try.Timeout), true
	case a.err == nil:
		a.err = s.awaitFirst(a)
	}

	if a.err == io.EOF { //nolint:errorlint // Only the bare error ends a stream.
		a.err, a.empty = nil, true
		a.finish(io.EOF)
	}
	if a.err != nil {
		a.abort()
	}
	return a
}

// abort returns when grpc-go has finished with the stream, and so filled in a.
func (a *streamAttempt) abort() {
	a.cancel()
	for a.stream != nil && a.over.Err() == nil {
		if err := a.stream.RecvMsg(new(emptypb.Empty)); err != nil {
			a.finish(err)
		}
	}
}

// start opens a stream, sends the request and waits for the headers.
func (s *stream) start(a *streamAttempt, try loop.Attempt, req any) error {
	if err := s.ready(a.ctx, try); err != nil {
		a.unsent = true
		return err
	}
	opened, err := s.open(a.ctx, a.options(s.inputs, func(err error) { a.finish(cmp.Or(err, io.EOF)) }))
	if err != nil {
		a.unsent = true
		return err
	}
	a.stream = opened
	if req != nil {
		// After io.EOF, the status is for RecvMsg to tell.
		if err := unlessEOF(opened.SendMsg(req)); err != nil {
			return err
		}
	}
	if err := opened.CloseSend(); err != nil {
		return err
	}
	s.tellSender(nil)
	header, err := opened.Header()
	if header == nil && err == nil {
		return opened.RecvMsg(new(emptypb.Empty)) // no message can come, only the status
	}
	return err
}

// awaitFirst reads the first message once the caller has said where to put it.
func (s *stream) awaitFirst(a *streamAttempt) error {
	if !s.asked {
		select {
		case s.into = <-s.reads:
			s.asked = true
		case <-a.over.Done():
			return context.Cause(a.over)
		case <-a.ctx.Done():
			return status.FromContextError(a.ctx.Err()).Err()
		}
	}
	if s.into == nil {
		return nil
	}
	return a.stream.RecvMsg(s.into)
}

// settle asks for the first message, or with nil for the headers, and waits for the
// loop to end. It reports whether the loop took the request.
func (s *stream) settle(into any) (taken bool) {
	select {
	case <-s.settled:
	case s.reads <- into:
		<-s.settled
		taken = true
	}
	return taken
}

// SendMsg returns when the request has gone out once, as it does without retries.
func (s *stream) SendMsg(m any) error {
	if s.closed {
		return status.Error(codes.Internal, "bidegrpc: a server stream takes only one request")
	}
	if message, ok := m.(proto.Message); ok {
		m = proto.Clone(message) // the caller may reuse it before a retry
	}
	s.closed = true
	s.requests <- m
	return <-s.sent
}

// tellSender gives SendMsg its result, unless it has one.
func (s *stream) tellSender(err error) {
	select {
	case s.sent <- err:
	default:
	}
}

func (s *stream) CloseSend() error {
	if !s.closed {
		s.closed = true
		s.requests <- nil
	}
	return nil
}

func (s *stream) RecvMsg(m any) error {
	received := s.settle(m)
	switch {
	case s.err != nil:
		return s.err
	case s.last.empty:
		s.end()
		return io.EOF
	case received:
		return nil
	}
	err := s.last.stream.RecvMsg(m)
	if err != nil {
		s.last.finish(err)
		s.end()
	}
	return err
}

// Header leaves an error for RecvMsg to return, as grpc-go does.
func (s *stream) Header() (metadata.MD, error) {
	s.settle(nil)
	if s.current() == nil {
		return nil, nil
	}
	return s.current().Header()
}

func (s *stream) Trailer() metadata.MD {
	if s.current() == nil {
		return nil
	}
	return s.current().Trailer()
}

func (s *stream) Context() context.Context {
	if s.current() == nil {
		return s.ctx
	}
	return s.current().Context()
}

// current returns the last attempt's stream; nil if there is none, or may be another.
func (s *stream) current() grpc.ClientStream {
	select {
	case <-s.settled:
		if s.last != nil {
			return s.last.stream
		}
	default:
	}
	return nil
}

func unlessEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // Only the bare error ends a stream.
		return nil
	}
	return err
}
